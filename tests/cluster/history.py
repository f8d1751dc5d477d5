"""Runs clients against two shards of two nodes, under seeded faults, and checks what they saw.

A request may fail with 503 or get no reply, and a write that did may be made at any later time.
The model:

    registers   a batch of items that is always written whole. Its history must be linearizable
    lives       an item is written, read, deleted and read again, each time on any node
    races       clients offer the same content to dedup under different ids. One is stored at most

The seed fixes the faults and each client's choices, but not how the processes interleave.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import math
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

C = "/v1/collections/history"
REGISTERS = 2
BATCH = 6
POSTGRES = Path(__file__).parent.parent / "postgres"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Node:
    def __init__(self, shard, log):
        self.shard, self.log = shard, Path(log)

    def start(self):
        options = ("--listen", "127.0.0.1:0", "--device", "cpu", "--shard", f"{self.shard}/2")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [os.environ["CISTERN"], "serve", *options, "--store", os.environ["STORE"]],
                stderr=log,
            )
        self.port = int(wait_for(lambda: re.search(r"0\.1:(\d+)", self.log.read_text()))[1])
        wait_for(lambda: self.check_alive() or self.ask("GET", "/readyz"))

    def check_alive(self):
        assert self.process.poll() is None, f"a node has ended:\n{self.log.read_text()}"

    def kill(self):
        self.check_alive()
        self.process.kill()
        self.process.wait()

    def end(self):
        with contextlib.suppress(AttributeError):  # It has never started.
            self.process.kill()

    def ask(self, method, path, value=None, seconds=1):
        """Gives the lines of the reply, or None if there is none that counts."""
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)
        try:
            link.request(method, path, value and json.dumps(value))
            reply = link.getresponse()
            body = reply.read()
        except (OSError, http.client.HTTPException):
            return None
        finally:
            link.close()
        assert reply.status in (200, 201, 503), (method, path, reply.status, body)
        return None if reply.status == 503 else [json.loads(line) for line in body.splitlines()]


class History:
    def __init__(self, nodes):
        self.nodes, self.running = nodes, True
        self.tally = Counter[str]()
        self.writes = defaultdict[str, dict[int, tuple[float, float]]](dict)  # From when to when.
        self.reads = defaultdict(list)
        self.present, self.absent = set(), set()
        self.holders = defaultdict(set)  # By content: the ids said to hold it.

    def ask(self, rng, kind, route, value):
        reply = rng.choice(self.nodes).ask("POST", f"{C}/{route}", value)
        self.tally[kind if reply else "unanswered"] += 1
        time.sleep(rng.uniform(0, 0.01) if reply else 0.02)
        return reply and reply[0]

    def find(self, rng, token):
        reply = self.ask(rng, "reads", "search", {"set": [token], "threshold": 1})
        return reply and reply["matches"]

    def write_register(self, rng, register):
        for value in itertools.takewhile(lambda _: self.running, itertools.count(1)):
            items = [
                {"id": f"{register}-{i}", "set": [register], "metadata": {"value": value}}
                for i in range(BATCH)
            ]
            began = time.monotonic()
            reply = rng.choice(self.nodes).ask("POST", f"{C}/items", {"items": items})
            self.writes[register][value] = began, time.monotonic() if reply else math.inf
            self.tally["writes" if reply else "unanswered"] += 1
            self.read_register(rng, register)

    def read_register(self, rng, register):
        began, query = time.monotonic(), {"set": [register], "threshold": 1}
        reply = rng.choice(self.nodes).ask("POST", f"{C}/search", query)
        ended = time.monotonic()
        self.tally["reads" if reply else "unanswered"] += 1
        if reply:
            values = [match["metadata"]["value"] for match in reply[0]["matches"]]
            assert values == values[:1] * BATCH, f"a read saw part of a batch: {values}"
            self.reads[register].append((values[0] if values else 0, began, ended))
        time.sleep(rng.uniform(0, 0.01) if reply else 0.02)

    def watch_registers(self, rng, _):
        while self.running:
            self.read_register(rng, f"register{rng.randrange(REGISTERS)}")

    def live(self, rng, client):
        for n in itertools.takewhile(lambda _: self.running, itertools.count()):
            name = f"{client}-{n}"
            item = {"id": name, "set": [name], "metadata": {"name": name}}
            if not self.ask(rng, "writes", "items", item):
                continue
            assert self.find(rng, name) != [], f"a stale read lacks {name}"
            which = rng.choice([None, {"ids": [name]}, {"filter": {"name": name}}])
            if not which:
                self.present.add(name)
            elif reply := self.ask(rng, "deletes", "delete", which):
                assert reply == {"deleted": 1}, f"{name} was lost"
                assert not self.find(rng, name), f"a stale read has {name}"
                self.absent.add(name)

    def race(self, rng, client):
        for n in itertools.takewhile(lambda _: self.running, itertools.count()):
            content = f"content{len(self.holders)}"
            if reply := self.ask(rng, "dedups", "dedup", {"id": f"{client}-{n}", "set": [content]}):
                result = reply["results"][0]
                self.holders[content].add(result.get("duplicate_of", result["id"]))
                self.tally["races lost"] += not result["stored"]


def check_register(writes, reads):
    """Gibbons and Korach's test. A value must stand from the first end to the last beginning among
    its write and reads; or if those overlap, at some time between the two."""
    times = {value: [span] for value, span in writes.items()} | {0: [(-2, -1)]}
    for value, began, ended in reads:
        assert ended > times[value][0][0], f"{value} was read before it was written"
        times[value].append((began, ended))
    zones = [(min(e for _, e in t), max(b for b, _ in t), value) for value, t in times.items()]
    standing = sorted(zone for zone in zones if zone[0] < zone[1])
    for (_, until, older), (since, _, newer) in itertools.pairwise(standing):
        assert until < since, f"a stale read saw {older} after {newer}"
    for first_end, last_beginning, value in zones:
        for since, until, other in standing:
            assert not since < last_beginning <= first_end < until, f"{value} was lost to {other}"


def check_end(history):
    for node in history.nodes:
        items = wait_for(lambda node=node: node.ask("GET", f"{C}/items", seconds=60))
        stored = {item["id"]: item["set"][0] for item in items}
        query = {"queries": [{"set": [token]} for token in set(stored.values())], "threshold": 1}
        results = node.ask("POST", f"{C}/search", query, 60)[0]["results"]
        found = [match["id"] for result in results for match in result["matches"]]
        assert sorted(found) == sorted(item["id"] for item in items), "an index has strayed"
        assert node.ask("GET", C, seconds=60)[0]["count"] == len(stored)
        assert history.present <= stored.keys(), f"lost: {history.present - stored.keys()}"
        assert not history.absent & stored.keys(), "a deleted item is back"
        copies = Counter(token for token in stored.values() if token.startswith("content"))
        assert max(copies.values()) == 1, f"a double insert: {copies.most_common(1)}"
        for content, ids in history.holders.items():
            assert [stored.get(name) for name in ids] == [content], f"{content} is held by {ids}"
    for register, writes in history.writes.items():
        for _ in history.nodes:
            history.read_register(random.Random(0), register)
        check_register(writes, history.reads[register])


def kill_node(rng, nodes):
    node = rng.choice(nodes)
    node.kill()
    time.sleep(rng.uniform(0, 0.3))
    node.start()


def kill_shard(rng, nodes):
    shard = rng.randrange(2)
    for step in (Node.kill, Node.start):
        for node in nodes[shard::2]:
            step(node)
        time.sleep(rng.uniform(0, 0.2))


def pause_node(rng, nodes, seconds=(0.1, 0.5)):
    node = rng.choice(nodes)
    node.process.send_signal(signal.SIGSTOP)
    time.sleep(rng.uniform(*seconds))
    node.process.send_signal(signal.SIGCONT)


def pause_node_past_its_lease(rng, nodes):
    pause_node(rng, nodes, (6.5, 8))


def restart_database(_, __, mode="fast"):
    subprocess.run([POSTGRES, "stop", os.environ["POSTGRES"], mode], check=True)
    subprocess.run([POSTGRES, "start", os.environ["POSTGRES"]], check=True)


def crash_database(rng, nodes):
    restart_database(rng, nodes, "immediate")


def cause_faults(history, rng, n_faults, clients):
    """Each kind comes in turn. Between faults, every kind of request must succeed again."""
    kinds = [kill_node, pause_node, crash_database, kill_shard, restart_database]
    rounds = (kinds * 2 + [pause_node_past_its_lease] for _ in itertools.count())
    for fault in itertools.islice(itertools.chain.from_iterable(rounds), n_faults):
        fault(rng, history.nodes)
        history.tally[fault.__name__] += 1
        before = Counter(dict(history.tally))
        wait_for(
            lambda before=before: (
                any(client.done() for client in clients)
                or all(
                    history.tally[k] > before[k] for k in ("reads", "writes", "deletes", "dedups")
                )
            )
        )
        if any(client.done() for client in clients):
            return
        time.sleep(rng.uniform(0, 0.2))


def run(nodes, seed, n_faults):
    history = History(nodes)
    jobs = [(history.write_register, f"register{i}") for i in range(REGISTERS)]
    jobs += [(history.watch_registers, f"watcher{i}") for i in range(2)]
    jobs += [(history.live, f"life{i}") for i in range(2)]
    jobs += [(history.race, f"racer{i}") for i in range(3)]
    assert nodes[0].ask("PUT", C, {"type": "set"}, 60)
    with ThreadPoolExecutor(len(jobs)) as pool:
        clients = [pool.submit(job, random.Random(f"{seed} {name}"), name) for job, name in jobs]
        try:
            cause_faults(history, random.Random(seed), n_faults, clients)
        finally:
            history.running = False
    for client in clients:
        client.result()
    check_end(history)
    print(f"seed {seed}:", ", ".join(f"{n} {kind}" for kind, n in sorted(history.tally.items())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("faults", type=int)
    options = parser.parse_args()
    nodes = [Node(i % 2, f"node{i}.log") for i in range(4)]
    with contextlib.ExitStack() as stack:
        for node in nodes:
            stack.callback(node.end)
            node.start()
        run(nodes, options.seed, options.faults)
        for node in nodes:
            node.process.terminate()
        for node in nodes:
            if node.process.wait() != 0:
                sys.exit(node.log.read_text())


if __name__ == "__main__":
    main()
