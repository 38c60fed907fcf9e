"""The local servers, with what only tests need: other settings, stopping, and `with`."""

import json
import urllib.parse

from livefactors.local import kafka, prometheus, redis
from livefactors.local.server import running_in, stop_in

NO_PERSISTENCE = {"save": '""'}


class _ForTests:
    def __init__(self, folder, port=None, *, config=None):
        """`config` adds to the server's settings, or replaces them."""
        super().__init__(folder, port)
        self.config = dict(config or {})

    def configuration(self):
        return super().configuration() | self.config

    @property
    def process(self):
        return running_in(self.folder)

    def start(self):
        self.launch()
        self.wait_until_ready()
        return self

    def stop(self):
        stop_in(self.folder)
        self.kill()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


class RedisServer(_ForTests, redis.RedisServer):
    pass


class KafkaServer(_ForTests, kafka.KafkaServer):
    def __init__(self, folder, port=None, *, config=None, listeners=None, format_options=()):
        """`listeners` adds names with their ports."""
        super().__init__(folder, port, config=config)
        self.listeners = dict(listeners or {})
        self.format_options += tuple(format_options)

    def configuration(self):
        more = "".join(f",{name}://{kafka.LOOPBACK}:{n}" for name, n in self.listeners.items())
        own = kafka.KafkaServer.configuration(self)
        listeners = {key: own[key] + more for key in ("listeners", "advertised.listeners")}
        return own | listeners | self.config


class PrometheusServer(_ForTests, prometheus.PrometheusServer):
    def __init__(self, folder, *, metrics_port, config=None):
        super().__init__(folder, config=config)
        self.metrics_port = metrics_port

    def get(self, endpoint, **parameters):
        url = f"{self.url}/api/v1/{endpoint}?{urllib.parse.urlencode(parameters)}"
        with prometheus.direct.open(url, timeout=10) as response:
            return json.load(response)["data"]
