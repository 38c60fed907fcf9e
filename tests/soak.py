"""Random faults under a steady stream, then a check of counts and memory. `make soak` runs it."""

import itertools
import random
import signal
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from redis import ResponseError

from tests.support.commands import Cli
from tests.support.learning import events
from tests.support.proxy import FaultProxy
from tests.support.redis_servers import client
from tests.support.servers import KafkaServer, RedisServer
from tests.support.streams import Model, Sender, Watched, consumer_quota

# Each worker's user cache holds a small part of the model's users.
USERS, ITEMS, CACHE_MB = 20_000, 2000, [0, 1, 4]
MOST_GROWTH = 150e6


class Faults:
    """Each public method is one fault. It heals before it returns."""

    def __init__(self, rng, cli, broker, redis, links):
        """Each worker reaches Redis through a link of its own."""
        self._rng, self._cli, self._links = rng, cli, links
        self._broker, self._redis = broker, redis
        self._transactional = Sender(broker.address, "events", **{"transactional.id": "soak"})
        self._transactional.producer.init_transactions()
        self.workers = [self._worker(link).wait_until_ready() for link in links]

    def kill_a_worker(self):
        self._replace(signal.SIGKILL)

    def stop_a_worker(self):
        self._replace(signal.SIGTERM)

    def freeze_a_worker(self):
        process = self._victim().process
        process.send_signal(signal.SIGSTOP)
        self._linger(10)
        process.send_signal(signal.SIGCONT)

    def lose_a_reply(self):
        self._links[self.workers.index(self._victim())].drop_reply_after(b"EXEC").wait(10)

    def silence_redis(self):
        for link in self._links:
            link.hold()
        self._linger(8)
        for link in self._links:
            link.heal()

    def cut_one_worker_off(self):
        link = self._links[self.workers.index(self._victim())]
        self._rng.choice([link.cut, link.hold])()
        self._linger(20)
        link.heal()

    def set_a_quota(self):
        with consumer_quota(self._broker.address, 50_000):
            self._linger(15)

    def leave_a_transaction_open(self):
        self._transactional.producer.begin_transaction()
        self._transactional.raw({"user": "aborted", "item": "i0", "rating": 1})
        self._linger(8)
        self._transactional.producer.abort_transaction()

    def run_admin_commands(self):
        """None of them changes what should be learned."""
        with tempfile.TemporaryDirectory() as folder:
            commands = [("forget-user", "nobody"), ("retire-item", "i1"), ("export", folder)]
            for command in self._rng.sample(commands, 2):
                self._cli(*command)

    def roll_redis_back(self):
        with suppress(ResponseError):  # Redis is taking a snapshot by itself, which does as well
            client(self._redis).save()
        self._linger(3)
        self._redis.kill()
        self._linger(2)
        self._redis.start()

    def fill_redis(self):
        used = client(self._redis).info("memory")["used_memory"]
        client(self._redis).config_set("maxmemory", used + self._rng.choice([-500_000, 500_000]))
        self._linger(8)
        client(self._redis).config_set("maxmemory", 0)

    def kill_the_broker(self):
        self._broker.kill()
        self._linger(5)
        self._broker.start()

    def _victim(self):
        """Mostly the one that last said it was learning."""
        lines = [worker.log().splitlines() or [""] for worker in self.workers]
        weights = [10 if "Learning" in log[-1] else 1 for log in lines]
        return self._rng.choices(self.workers, weights)[0]

    def _replace(self, how):
        victim = self._victim()
        victim.process.send_signal(how)
        victim.process.wait(60)
        place = self.workers.index(victim)
        self.workers[place] = worker = self._worker(self._links[place])
        worker.get("/healthz")  # a server that is down at a worker's start is an error

    def _worker(self, link):
        cache = "--cache-mb", self._rng.choice(CACHE_MB)
        return Watched(self._cli, "--redis", f"redis://{link.address}", *cache)

    def _linger(self, most):
        time.sleep(self._rng.uniform(0, most))


def stream(sender, stop):
    for part in itertools.count():
        if stop.wait(0.1):
            break
        sender.send(events(200, USERS, ITEMS, seed=part, start=1e9 + 200 * part), flush=False)
    sender.flush()


@click.command(help=__doc__)
@click.option("--minutes", default=10.0)
@click.option("--partitions", default=1, help="On one, every byte of every row is checked too.")
@click.option("--seed", default=0)
def main(minutes, partitions, seed):
    rng, tally, stop = random.Random(seed), Counter(), threading.Event()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(KafkaServer(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        links = [stack.enter_context(FaultProxy(redis.port)) for _ in range(3)]
        cli = stack.enter_context(
            Cli(folder, kafka=broker.address, redis=redis.url, metrics_port=0)
        )
        cli.env["NUMBA_BOUNDSCHECK"] = "1"
        sender = Sender(broker.address, "events", partitions)
        faults = Faults(rng, cli, broker, redis, links)
        names = [name for name in vars(Faults) if not name.startswith("_")]

        traffic = threading.Thread(target=stream, args=(sender, stop), daemon=True)
        traffic.start()
        memory = defaultdict(list)
        deadline = time.monotonic() + 60 * minutes
        while time.monotonic() < deadline:
            print(name := rng.choice(names), flush=True)
            getattr(faults, name)()
            tally[name] += 1
            time.sleep(rng.uniform(0, 4))
            for worker in faults.workers:
                assert worker.process.poll() is None, worker.log()
                if worker.ready():  # and so past compiling
                    memory[worker].append(worker.memory())
        stop.set()
        traffic.join()

        stored, sent = Model(redis.url, "default"), sender.sent
        stored.wait_for(len(sent), timeout=120)
        stored.assert_counts(sent)
        if partitions == 1:
            stored.assert_rows(sent)
        growth = max(max(sizes) - sizes[0] for sizes in memory.values())
        assert growth < MOST_GROWTH, list(memory.values())
        print(f"No worker grew by more than {growth / 1e6:.0f} MB.")
        print(f"{len(sent):,} events were counted once each through {tally.total()} faults.")


if __name__ == "__main__":
    main()
