"""Redis, set up for a steady flood of writes."""

from pathlib import Path

from livefactors.local.downloads import REDIS
from livefactors.local.ports import LOOPBACK
from livefactors.local.server import Server

CONFIG = {
    "bind": LOOPBACK,
    "locale-collate": "C",
    "maxmemory-policy": "noeviction",
    # A worker learns again whatever Redis loses, so snapshots are enough, and they hold nobody up.
    "save": "60 1",
    "rdbcompression": "no",  # Factors do not compress.
}
APPEND_ONLY = {
    "appendonly": "yes",
    # The same rows are written over and over, so by default the file is rewritten all the time.
    "auto-aof-rewrite-min-size": "1gb",
    "no-appendfsync-on-rewrite": "yes",
    "save": '""',
}


class RedisServer(Server):
    name = "Redis"
    ready_line = "Ready to accept connections"
    package = REDIS

    @property
    def url(self) -> str:
        return f"redis://{self.address}"

    def configuration(self) -> dict[str, object]:
        # Redis reads an append-only file only if it is to go on with it.
        has_file = (self.folder / "appendonlydir").exists()
        return {**CONFIG, **(APPEND_ONLY if has_file else {}), "port": self.port}

    def prepare(self) -> list[str | Path]:
        text = "".join(f"{key} {value}\n" for key, value in self.configuration().items())
        (self.folder / "redis.conf").write_text(text)
        return [self.downloads.program(self.package, "redis-server"), "redis.conf"]
