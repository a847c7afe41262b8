#!/usr/bin/python3
"""Capture started again from any block's restart point gives what an undisturbed run gives."""

import os
import random
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from imslog import MICROSECOND, SECOND, START, Log, frame, insert
from weirtest import BUILD, SEED, TIMEOUT_SECONDS, equal, main, test, write


class Member:
    """Writes a random log, and notes the position and key of each change that commits."""

    def __init__(self, name, rng, steps_back=False, batch=False):
        self.name, self.rng, self.steps_back, self.batch = name, rng, steps_back, batch
        self.log = Log(name, START + rng.randrange(SECOND >> 10), rng.choice([1, 5000]),
                       token_at=rng.choice([8, 16, 27]))
        self.open = []  # (unit, keys, savepoints)
        self.expected = []
        self.newest = self.counted = 0
        self.runs = [0]

    def note_clocks(self):
        """The running maximum, which rises by a tick at a cold start."""
        for n in range(self.counted, len(self.log.records)):
            clock = int.from_bytes(self.log.records[n][-16:-8], "big") - 2**63
            self.newest = max(self.newest + (n in self.runs[1:]), clock)
        self.counted = len(self.log.records)

    def call(self, unit, keys):
        keys.append(self.rng.randbytes(6))
        change = insert("CUSTDB", "CUSTOMER", self.rng.randbytes(self.rng.randrange(20, 400)),
                        key=keys[-1], compress=self.rng.random() < 0.3)
        unit.call(change, cuts=[self.rng.randrange(60, 100)] * (self.rng.random() < 0.2))

    def end(self, entry, commits):
        unit, keys, _ = entry
        self.open.remove(entry)
        if not commits:
            unit.abort()
            return
        self.log.checkpoint() if self.batch else unit.commit()
        self.note_clocks()
        self.expected += [f"{self.newest:016X}-{self.name}-{self.log.lsn - 1:016X}-{n:08X} "
                          f"{key.hex().upper()}" for n, key in enumerate(keys, 1)]

    def act(self):
        rng, log = self.rng, self.log
        log.step = rng.choice([0, 1, 3 * MICROSECOND, 40 * MICROSECOND])
        if self.steps_back and rng.random() < 0.02 and len(log.records) > self.runs[-1] + 60:
            log.clock -= rng.randrange(200 * MICROSECOND)
        if not self.open or (len(self.open) < 5 and not self.batch and rng.random() < 0.2):
            self.open.append((log.unit(), [], []))
        entry = unit, keys, savepoints = rng.choice(self.open)
        action = rng.choices(["call", "burst", "sets", "rols", "end", "other"],
                             [40, 1, 6, 4, 25, 20])[0]
        if action in ("call", "burst"):
            for _ in range(1 if action == "call" else 40):
                self.call(unit, keys)
        elif action == "sets":
            savepoints.append((f"S{len(savepoints)}", len(keys)))
            unit.sets(savepoints[-1][0])
        elif action == "rols" and savepoints:
            del savepoints[rng.randrange(len(savepoints)) + 1:]
            unit.rols(savepoints[-1][0])
            del keys[savepoints[-1][1]:]
        elif action == "end":
            self.end(entry, rng.random() < 0.85)
        else:
            log.filler(rng.randrange(1, 4))

    def cold_start(self):
        self.open.clear()
        self.log.close()
        self.log.padding()
        self.log.clock += 300 * MICROSECOND
        self.runs.append(len(self.log.records))
        self.log.cold_start()

    def save(self, filtered):
        """In files of any framing, under names that say nothing, some of which overlap."""
        rng, records = self.rng, self.log.records
        cuts = {0, len(records), *rng.sample(range(len(records)), 8)}
        cuts = sorted(cuts | {n for n in self.runs if filtered or rng.random() < 0.7})
        spans = list(zip(cuts, cuts[1:]))
        spans += [(start, start + rng.randrange(1, 150)) for start in rng.sample(cuts[:-1], 2)]
        for start, end in spans:
            kept = [r for r in records[start:end] if not filtered or r[4] != 0x03]
            if kept:
                write(f"{self.name}/{rng.randrange(10**9)}",
                      frame(kept, rng.choice(["rdw", "bdw", "len4"])))


def restart_everywhere(case, *flags, members=1, cold_starts=0, steps_back=False):
    """Gives the counts of blocks, of those that split a unit, of bytes spilled, and of logs that
    were releasable in the end."""
    rng = random.Random(f"{SEED} {case} {flags} {members} {cold_starts} {steps_back}")
    group = [Member(f"IMS{case}{n}", rng, steps_back, "batch" in flags) for n in range(members)]
    for member in group:
        for run in range(cold_starts + 1):
            if run > 0:
                member.cold_start()
            for _ in range(500 // members // (cold_starts + 1)):
                member.act()
    end = max(member.log.clock for member in group) + SECOND
    for member in group:
        member.log.clock = end  # So that no member holds the merge back.
        member.log.filler(code=0x01)
        member.save("filtered" in flags)

    result = subprocess.run([BUILD / "t/bin/restarts", *flags, "--", *(m.name for m in group)],
                            capture_output=True, text=True, check=False, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 0, result.stderr[-700:]
    *changes, summary = result.stdout.splitlines()
    equal(changes, sorted(line for member in group for line in member.expected), "changes")
    return dict(zip(summary.split()[1::2], map(int, summary.split()[::2])))


@test
def one_member():
    """one member, with savepoints, split calls, spilled units and units larger than a block"""
    runs = [restart_everywhere(case) for case in "ABC"]
    for what in ("blocks", "split", "spilled", "releasable"):
        assert sum(run[what] for run in runs) >= 5, runs


@test
def several_members():
    """three members whose clocks tie and step back"""
    for case in "AB":
        restart_everywhere(case, members=3, steps_back=True)


@test
def cold_starts():
    """cold starts, between files and inside them"""
    for case in "AB":
        restart_everywhere(case, cold_starts=2, steps_back=True)
    restart_everywhere("C", members=2, cold_starts=1)


@test
def filtered():
    """a filtered log"""
    restart_everywhere("A", "filtered")
    restart_everywhere("B", "filtered", cold_starts=1)


@test
def batch():
    """the logs of several batch jobs"""
    restart_everywhere("A", "batch", cold_starts=2)


@test
def followed():
    """followed folders, where being idle must mean that everything has been released"""
    restart_everywhere("A", "follow", members=2, cold_starts=1, steps_back=True)


main()
