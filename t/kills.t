#!/usr/bin/python3
"""kill -9 at random moments."""

import os
import pathlib
import random
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import CAB, Server, add, create, delivered, engine, receivers, run_until_idle, source
from simulation import simulate
from weirtest import SANITIZED, SEED, equal, main, parse_lines, test, weir, write

KILLS = 40 if SANITIZED else 200
CHANGES = 12000
MEMBERS = ("IMS1", "IMS2")


def make_site(from_time, *limits):
    """One engine has an initial load, and is slower, so that its backlog is offloaded."""
    create("--size=64K", "--memory=64K", sources={name: f"logs/{name}" for name in MEMBERS})
    add("plain", "--change-size=150K")
    add("loaded", "--load=../bank.unload", f"--from={from_time}", "--change-size=40K", *limits)


def finish():
    with Server() as server:
        for name in MEMBERS:
            server.verb("stop", f"--source={name}")
        server.wait_for_changes("plain", CHANGES)
        server.wait_for(lambda: engine("loaded")["position"] == engine("plain")["position"], "both")
    return {name: delivered(name) for name in ("plain", "loaded")}


class Transfer:
    """Copies a member's logs a piece at a time, cutting records anywhere."""

    def __init__(self, member):
        self.member = member
        self.files = [(path.name, path.read_bytes()) for path in model.files(f"../all/{member}")]
        self.total = sum(len(data) for _, data in self.files)
        self.copied = 0

    def copy_up_to(self, share):
        wanted, start = max(int(self.total * min(share, 1)), self.copied), 0
        for name, data in self.files:
            if piece := data[max(self.copied - start, 0):max(wanted - start, 0)]:
                with open(f"logs/{self.member}/{name}", "ab") as file:
                    file.write(piece)
            start += len(data)
        self.copied = wanted


def enter(folder):
    os.chdir(write(f"{folder}/here", "").parent)


def kill_in_the_load(transfers):
    """The load takes minutes at this rate, so the kill is sure to find it and its backlog."""
    for transfer in transfers:
        transfer.copy_up_to(0.05)
    with Server() as server:
        server.wait_for_changes("loaded", 1)
        server.wait_for(lambda: any(pathlib.Path(f"{CAB}.state").glob("offload/*")), "an offload")
        server.wait_for(lambda: any(path.suffix == ".open" for path in receivers("loaded")), "a file")
        assert server.kill(), server.log


def start_up_seconds():
    start = time.monotonic()
    run_until_idle(status=None)
    return time.monotonic() - start


@test
def random_kills():
    """after 200 kills, in loads, offloads and recoveries, the files are an undisturbed run's"""
    chance = random.Random(SEED)
    simulated = simulate("--to=all/", f"--seed={SEED}", f"--changes={CHANGES}", "--members=2",
                         "--unit-size=1-120", "--file-size=300K", "--other=30", "--clock=back",
                         "--savepoints=30", "--unload=bank.unload", "--roots=400")
    rows = len(list(model.unloaded("bank.unload")))

    enter("undisturbed")
    make_site(simulated.from_time)
    for name in MEMBERS:
        Transfer(name).copy_up_to(1)
    undisturbed = finish()
    equal(parse_lines(undisturbed["plain"]), model.expected(model.members("logs")))
    usual_seconds = min(0.1, *(start_up_seconds() for _ in range(3)))

    enter("../killed")
    make_site(simulated.from_time, "--max-rate=10")
    transfers = [Transfer(name) for name in MEMBERS]
    kill_in_the_load(transfers)
    assert engine("loaded")["changes"] < rows
    weir("modify", CAB, "--engine=loaded", "--max-rate=1500")
    detached = {}
    for kill in range(KILLS):
        for transfer in transfers:
            transfer.copy_up_to((kill + chance.uniform(0, 8)) / KILLS)
        server = Server(*chance.choice([[], ["--ptk=14"], ["--ziip"]]))
        if kill % 10 == 9:  # On a slow machine, all the other kills may come before it begins.
            server.wait_for_changes("plain", CHANGES * (kill / KILLS - 0.1))
        time.sleep(chance.uniform(0, usual_seconds * chance.choice([1, 1, 2]) + 0.02))
        assert server.kill(), server.log
        for path in [*receivers("plain"), *receivers("loaded")]:
            if path.suffix == ".jsonl":
                stamp = (path.stat().st_size, path.stat().st_mtime_ns)
                equal(detached.setdefault(path, stamp), stamp, f"stamps of detached {path}")
        for name in MEMBERS * (kill % 10 == 0):
            for path in source(name)["releasable"]:
                os.remove(path)
    assert "error" not in server.log, server.log

    for transfer in transfers:
        transfer.copy_up_to(1)
    weir("modify", CAB, "--engine=loaded", "--max-rate=0")
    assert finish() == undisturbed
    equal([engine(name)["changes"] for name in ("plain", "loaded")], [CHANGES, rows + CHANGES])


main()
