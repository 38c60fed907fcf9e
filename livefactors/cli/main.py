"""The `livefactors` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import importlib
import logging
import sys

import click

from livefactors.errors import LivefactorsError, printable

COMMANDS = {
    "Try it": {
        "demo": "Start local servers and watch a model learn.",
        "up": "Start local Kafka, Redis and Prometheus.",
        "down": "Stop the local servers.",
        "generate": "Write a synthetic stream of events as CSV.",
        "evaluate": "Score the learner on files, with no servers.",
    },
    "Learn": {
        "produce": "Send files of events to Kafka.",
        "worker": "Learn from Kafka into Redis.",
        "fit": "Train a new model from files into Redis.",
    },
    "Read": {
        "predict": "Predict a user's rating of an item.",
        "recommend": "List the best items for a user.",
        "similar": "List the items most like an item.",
        "serve": "Serve the HTTP API and the console.",
        "status": "Show a model's settings, counts, RMSE and lag.",
        "rejected": "Show the latest bad records.",
    },
    "Manage": {
        "export": "Copy a model to Parquet files.",
        "import": "Restore an exported model.",
        "alias": "Point a name at a model, or share it between several.",
        "drop": "Remove a model.",
        "forget-user": "Remove all that is stored under some users.",
        "retire-item": "Stop recommending some items.",
        "restore-item": "Recommend retired items again.",
    },
}
# Each command is the function `command` in the module of its name, here unless this says otherwise.
_MODULES = {
    "worker": "livefactors_worker.command",
    "produce": "livefactors_producer.produce",
    "generate": "livefactors_producer.generate",
    "import": "livefactors.cli.import_",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = _MODULES.get(cmd_name, "livefactors.cli." + cmd_name.replace("-", "_"))
        command: click.Command = importlib.import_module(module).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(12), line) for name, line in section.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="livefactors")
def livefactors() -> None:
    """A recommender that learns from each event as it arrives."""


def main() -> None:
    # The client logs each retry. What a person needs to know is raised as an error instead.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    atexit.register(gc.freeze)  # or Python's last collections walk all of numba
    try:
        livefactors(prog_name="livefactors")
    except (LivefactorsError, OSError) as error:
        sys.exit(f"Error: {printable(str(error))}")
