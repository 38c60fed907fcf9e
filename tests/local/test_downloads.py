import functools
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from livefactors.errors import LivefactorsError
from livefactors.local.downloads import REDIS, Downloads
from livefactors.local.ports import LOOPBACK
from livefactors.local.settings import MirrorSettings


@pytest.fixture
def empty_mirror(tmp_path):
    (tmp_path / "mirror").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://ada:mirror-secret@{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("fetch", "flag"),
    [
        (lambda downloads: downloads.program(REDIS, "redis-server"), "--conda-channel"),
        (Downloads.kafka_jars, "--maven-repository"),
    ],
)
def test_a_failed_download_names_the_way_on_and_is_tried_again(
    fetch, flag, empty_mirror, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    announced = []
    mirrors = MirrorSettings(conda_channel=empty_mirror, maven_repository=empty_mirror)
    for _ in range(2):
        with pytest.raises(LivefactorsError, match=f"Could not download .*{flag}") as failure:
            fetch(Downloads(mirrors, announced.append))
        assert "mirror-secret" not in str(failure.value)
    assert len(announced) == 2
