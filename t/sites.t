#!/usr/bin/python3
"""Random days at a site. The schedule decides which units are late, so the verdict allows any."""

import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
import server
from custdb import SEGMENTS, customer, described, ids, new
from imslog import MICROSECOND, SECOND, START, Log, frame, iso, unload
from weirtest import SEED, equal, main, parse_lines, test, weir, write


def member_runs(rng, log, numbers):
    units = []
    log.cold_start()
    for step in rng.choices(["call", "commit", "abort", "cold"], [20, 12, 2, 1], k=80):
        units += [log.unit()] * (not units or rng.random() < .25)
        rng.shuffle(units)
        if step == "call":
            for _ in range(rng.choices([1, 60], [20, 1])[0]):
                units[-1].call(new(next(numbers)))
        elif step == "cold":
            log.close()
            yield log.take()
            units = []
            log.cold_start()
        else:
            getattr(units.pop(), step)()
    log.clock += 999 * SECOND  # Past all that the others commit.
    log.filler()
    yield log.take()


def job_runs(rng, log, numbers):
    for _ in range(rng.randrange(1, 30)):
        log.unit().call(new(next(numbers))).sync_point(0x41, 0)
    log.unit().end_job()
    yield log.take()


class Site:
    def __init__(self, rng):
        self.rng, self.numbers, self.retains = rng, iter(range(1, 9999)), rng.random() < .5
        self.running = self.has_deleted = self.reload_clock = None
        self.engines, self.logs, self.files = {"lag": 0}, [], []
        logged = ["IMS1", *["IMS2"] * rng.randrange(2), *["JOBS"] * rng.randrange(4)]
        self.operands = ["--engine=lag", *(f"--source={name}" for name in logged)]
        server.create("--size=64K", *["--retpd=7", "--change-sequence=9"] * self.retains,
                      sources={name: name for name in logged})
        for name in logged:
            self.add_log(name, name == "JOBS")
        for name in "out", "lag", "reloaded":
            server.add(name, described=described())

    def add_log(self, name, batch):
        weir("modify", server.CAB, f"--source={name}", "--accept-late", *["--batch"] * batch)
        log = Log(name, START + self.rng.randrange(1, 99999) * MICROSECOND, step=SECOND // 10)
        size, clocks, parts = 99 if batch else self.rng.randrange(9, 60), {}, []
        for run in (job_runs if batch else member_runs)(self.rng, log, self.numbers):
            parts += [frame(run[at:at + size]) for at in range(0, len(run), size)]
            for unit in model.committed_units(run, name, batch):
                clocks |= {int(c.key.decode("cp037")): unit.position[0] for c in unit.changes}
        self.logs.append(clocks)
        self.files.append([(f"{name}/{self.rng.getrandbits(64)}", part) for part in parts])
        if not batch:
            write(*self.files[-1].pop(0))

    def arrive(self):
        if any(self.files):
            write(*self.rng.choice([files for files in self.files if files]).pop(0))

    def start_or_end(self):
        if self.running:
            assert self.running.process.poll() is None, self.running.log
            self.rng.choice([self.running.kill, self.running.stop])()
        self.running = None if self.running else server.Server().__enter__()

    def operate(self):
        since = f"--from={iso(clock := START + self.rng.randrange(2, 9) * SECOND)}"
        if self.running:
            self.running.verb(self.rng.choice(["stop", "start"]), self.rng.choice(self.operands))
        elif not (self.has_deleted or self.reload_clock) and server.engine("reloaded")["changes"]:
            write("rows", frame(unload(SEGMENTS, [("CUSTOMER", customer(0))])))
            weir("modify", server.CAB, "--engine=reloaded", "--load=rows", since)
            self.reload_clock = clock
        elif self.retains or not self.has_deleted:
            server.add(name := f"new{len(self.engines)}", since, described=described())
            self.engines[name] = clock

    def delete_logs(self):
        for path in sum((source["releasable"] for source in server.display()["sources"]), []):
            os.remove(path)
            self.has_deleted = True

    def live(self):
        steps = self.arrive, self.start_or_end, self.operate, self.delete_logs
        for n in range(50):
            self.rng.choices(steps, [6, 5, 4, n // 20])[0]()
        while any(self.files) or not self.running:
            self.arrive() if self.running else self.start_or_end()
        for operand in self.operands:
            self.running.verb("start", operand)
        self.running.stop()
        server.run_until_idle()

    def judge(self):
        out, reloaded = (parse_lines(server.delivered(name)) for name in ("out", "reloaded"))
        numbers, positions = ids(out), [change["position"] for change in out]
        clocks = {n: clock for log in self.logs for n, clock in log.items()}
        equal(positions, sorted(set(positions)), "positions")
        equal(sorted(numbers), sorted(clocks), "customers")
        for log in self.logs:
            equal([n for n in numbers if n in log], list(log), "the order of one log")
        for n, change in zip(numbers, out):
            assert int(change["position"][:16], 16) == clocks[n] or change.get("late"), change

        def after(clock):
            return [c for n, c in zip(numbers, out) if clocks[n] ^ model.TOP_BIT > clock]

        for name, clock in self.engines.items():
            equal(parse_lines(server.delivered(name)), after(clock), name)
        at = [change["change_op"] for change in reloaded].index("T") if self.reload_clock else None
        equal(reloaded[:at], out[:at], "changes before any reload")
        if self.reload_clock:
            equal(ids(reloaded[at + len(SEGMENTS):]), [0, *ids(after(self.reload_clock))])
        if self.retains:
            equal(weir("convert", *described(), f"{server.CAB}.state/receivers/").changes, out)


@test
def sites():
    """every engine gets each committed change once, through kills, stops, reloads and deletions"""
    for seed in range(SEED, SEED + int(os.environ.get("WEIR_ROUNDS", "5"))):
        os.mkdir(str(seed))
        os.chdir(str(seed))
        site = Site(random.Random(seed))
        try:
            site.live()
        finally:
            if site.running:
                site.running.kill()
        site.judge()
        os.chdir("..")


main()
