from pathlib import Path

import psutil


def processes_under(folder):
    """The live processes that work in a folder, or below it."""
    return {
        process
        for process in psutil.process_iter(["cwd"])
        if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(folder)
    }
