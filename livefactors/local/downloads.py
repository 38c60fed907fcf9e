"""Programs fetched by name, once, into the user's cache folder."""

import asyncio
import fcntl
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from livefactors.errors import LivefactorsError
from livefactors.local.settings import MirrorSettings

JAVA = "openjdk 25.*"
REDIS = "redis-server 8.*"
PROMETHEUS = "prometheus"
KAFKA_VERSION = "4.3.2"
KAFKA_JARS = (f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process holds the file."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Downloads:
    mirrors: MirrorSettings = field(default_factory=MirrorSettings)
    announce: Callable[[str], None] = lambda message: None

    def program(self, package: str, name: str) -> Path:
        """The program `name` from a conda-forge package."""
        folder = self._once(package, "--conda-channel", lambda to: self._install(package, to))
        return folder / "bin" / name

    def kafka_jars(self) -> Path:
        """A folder of the jars that make up a broker."""
        return self._once(f"kafka {KAFKA_VERSION}", "--maven-repository", self._fetch_jars)

    def _once(self, name: str, mirror_flag: str, fetch: Callable[[Path], None]) -> Path:
        cache = platformdirs.user_cache_path("livefactors", ensure_exists=True)
        folder = cache / "-".join(re.findall(r"\w+", name))
        complete = folder / ".complete"
        with locked(folder.with_suffix(".lock")):
            if not complete.exists():
                self.announce(f"Downloading {name.removesuffix('.*')} to {cache}, this once.")
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    fetch(folder)
                except Exception as error:  # Neither library has one class for its failures.
                    shutil.rmtree(folder, ignore_errors=True)
                    cause = re.sub(r"//\S*@", "//", " ".join(str(error).split()))
                    raise LivefactorsError(
                        f"Could not download {name}: {cause[:300]}. "
                        f"Check the network, or name a mirror with {mirror_flag}."
                    ) from None
                complete.touch()
        return folder

    def _install(self, package: str, prefix: Path) -> None:
        import rattler

        async def install() -> None:
            machine = rattler.VirtualPackage.detect()
            channels = [self.mirrors.conda_channel]
            records = await rattler.solve(channels, [package], virtual_packages=machine)
            await rattler.install(records, prefix, show_progress=False)

        asyncio.run(install())

    def _fetch_jars(self, folder: Path) -> None:
        from jgo.constants import MAVEN_CENTRAL_URL
        from jgo.maven import MavenContext

        # jgo checks each file, but only logs a mismatch.
        log = logging.getLogger("jgo.maven._resolver")
        log.setLevel(logging.WARNING)
        log.addFilter(_refuse_mismatch)
        with TemporaryDirectory(dir=folder) as scratch:
            maven = MavenContext(
                repo_cache=Path(scratch),
                remote_repos={"central": self.mirrors.maven_repository or MAVEN_CENTRAL_URL},
            )
            wanted, needed = maven.resolver.resolve(list(map(maven.create_dependency, KAFKA_JARS)))
            at_run_time = [*wanted, *(jar for jar in needed if jar.scope in ("compile", "runtime"))]
            with ThreadPoolExecutor(8) as pool:
                for jar in set(pool.map(lambda jar: jar.artifact.resolve(), at_run_time)):
                    shutil.copy(jar, folder)


def _refuse_mismatch(record: logging.LogRecord) -> bool:
    if (message := record.getMessage()).startswith("Checksum mismatch"):
        raise ValueError(message)
    return True
