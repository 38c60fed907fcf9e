"""`serve` under `wrk` beside its peer, and the time from a posted click to a changed list."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.rig import MILLION, PARTITIONS, WIDE, Rig, Workload, fresh_name, row, table
from livefactors.local import tether
from livefactors.local.ports import LOOPBACK, free_port

CONNECTIONS = 8
PACED_CONNECTIONS = 200  # each then pauses for so long that slow answers hardly lower the rate

# Each request is for another user. The last line of output is the result.
_SCRIPT = """
local requests, sent = {}, 0
function init()
  for user in io.lines("users") do
    requests[#requests + 1] = wrk.format("GET", "/v1/recommend?user=" .. user)
  end
end
function request() sent = sent + 1; return requests[sent % #requests + 1] end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99),
        errors.status + errors.timeout + errors.read + errors.write + errors.connect)
end
"""


class Load(NamedTuple):
    rate: float
    p50_ms: float
    p99_ms: float

    def cells(self) -> list[str]:
        return [f"{self.rate:,.0f}", f"{self.p50_ms:.1f} ms", f"{self.p99_ms:.1f} ms"]


def lists_over_http(
    rig: Rig, workloads: tuple[Workload, ...] = (WIDE, MILLION), seconds: int = 10
) -> None:
    if not shutil.which("wrk"):
        raise SystemExit("This part needs wrk on PATH.")
    title = f"Lists over HTTP: one process, {CONNECTIONS} connections"
    table(title, "Items", "Server", "Requests a second", "p50", "p99")
    for workload in workloads:
        path, users = _events(rig, workload)
        (rig.folder / "users").write_text("\n".join(users))
        items, own_port, peer_port = f"{workload.items:,}", free_port(), free_port()
        peer = [sys.executable, "-m", "benchmarks.serving_peer", path, str(peer_port)]
        with rig.redis() as redis:
            settings = {"redis": redis, "topic": fresh_name()}
            rig.run("produce", path, "--partitions", PARTITIONS, **settings)
            rig.run("worker", "--until-caught-up", **settings)
            own = rig.command("serve", "--port", own_port)
            with _server(own, rig.environment(**settings), own_port, "/readyz"):
                with _server(peer, rig.environment(), peer_port, "/openapi.json"):
                    # In turns, so that both meet the same machine. The first turn warms up.
                    turns = [
                        [_wrk(rig, port, length) for port in (own_port, peer_port)]
                        for length in [1] + [seconds] * rig.runs
                    ]
                ours, theirs = (Load(*loads) for loads in np.median(turns[1:], axis=0))
                row(items, "`serve`", *ours.cells())
                row(items, "FastAPI and implicit", *theirs.cells())

                with rig.worker(**settings):
                    delays = np.percentile(_click_to_list(own_port, users[:300]), [50, 99]) * 1e3
                row(items, "From a click to a changed list", "", *(f"{d:.1f} ms" for d in delays))

                rig.run("produce", path, **settings)
                with rig.worker(**settings):
                    _await_learning(own_port)
                    half = _wrk(rig, own_port, seconds, rate=ours.rate / 2)
                row(items, "`serve`, at half that rate, while a worker catches up", *half.cells())


def _events(rig: Rig, workload: Workload) -> tuple[Path, list[str]]:
    """A file in which each of the workload's items occurs, and some users as traffic has them."""
    events = pyarrow.csv.read_csv(rig.file(workload))
    missing = workload.items - len(events["item"].unique())
    tail = events.take(np.zeros(missing, int))  # long ago, someone picked each of the rest
    ids = {"user": (f"early-{n // 20}" for n in range(missing)), "item": map(str, range(missing))}
    for name, column in ids.items():
        tail = tail.set_column(events.column_names.index(name), name, pa.array(column, pa.string()))
    path = rig.folder / f"{workload.name}-whole.csv"
    pyarrow.csv.write_csv(pa.concat_tables([tail, events]), path)
    return path, events["user"][-10_000:].to_pylist()


@contextmanager
def _server(command: list[Any], env: dict[str, str], port: int, probe: str) -> Iterator[None]:
    process = tether.spawn(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError), closing(http.client.HTTPConnection(LOOPBACK, port)) as client:
                client.request("GET", probe)
                if client.getresponse().status == 200:
                    break
            time.sleep(0.2)
        else:
            raise RuntimeError(f"{command} stopped.")
        yield
    finally:
        process.terminate()
        process.wait()


def _wrk(rig: Rig, port: int, seconds: int, rate: float = 0) -> Load:
    """As fast as the server answers, or at about `rate` requests a second."""
    connections, pause = CONNECTIONS, ""
    if rate:
        connections, longest_ms = PACED_CONNECTIONS, round(2e3 * PACED_CONNECTIONS / rate)
        pause = f"function delay() return math.random({longest_ms}) end"
    (rig.folder / "load.lua").write_text(_SCRIPT + pause)
    options = f"-t1 -c{connections} -d{seconds}s --timeout 10s -s load.lua".split()
    output = subprocess.check_output(["wrk", *options, f"http://{LOOPBACK}:{port}"], cwd=rig.folder)
    rate, p50, p99, errors = map(float, output.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests failed.")
    return Load(rate, p50 / 1e3, p99 / 1e3)


def _ask(client: http.client.HTTPConnection, path: str, body: object = None) -> Any:
    method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    client.request(method, path, text, {"Content-Type": "application/json"})
    reply = client.getresponse()
    if reply.status != 200:
        raise RuntimeError(reply.read())
    return json.load(reply)


def _click_to_list(port: int, users: list[str]) -> list[float]:
    """From before the POST of a click on a user's first item, until their list lacks it."""
    delays = []
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as client:

        def items(user: str) -> list[str]:
            return [entry["item"] for entry in _ask(client, f"/v1/recommend?user={user}")["items"]]

        for user in users:
            clicked, began = items(user)[0], time.perf_counter()
            _ask(client, "/v1/events", {"user": user, "item": clicked, "type": "click"})
            while clicked in items(user):
                time.sleep(0.001)
            delays.append(time.perf_counter() - began)
            time.sleep(0.02)
    return delays[len(delays) // 10 :]  # the first wait for the worker's start


def _await_learning(port: int) -> None:
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as client:

        def events() -> int:
            return _ask(client, "/console/overview")["curves"]["default"][-1]["events"]

        before = events()
        while events() == before:
            time.sleep(0.05)
