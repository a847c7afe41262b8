"""A site for the sweeps with a batch source, one of whose logs has come late and been accepted.

Its schedules have one more step:

    grow              another job is appended to a log, which may have been read to its end
"""

import os
import shutil

import model
import sweeps
from disk import Event, arrival
from simulation import BANK, simulate
from torture import RUN, Site, essence
from weirtest import equal, parse_lines

# The second at which each starts. The server has read `read` and ten seconds of the online log.
JOBS = {"read": 2, "late": 4, "grows": 12, "appended": 14, "long": 16, "short": 17, "last": 20}
GROWING = "batch/grows"


def unplaced(change):
    return {name: value for name, value in change.items() if name not in ("position", "late")}


def identity(change):
    return change["uow"], change["timestamp"], change["seq"]


class LateSite(Site):
    jobs = has_grown = None

    def set_up(self):
        simulate(f"--to={self.home}/logs/", "--seed=1", "--changes=150", "--other=10",
                 "--duration=30s", "--file-size=15K")
        for extra, (name, second) in enumerate(JOBS.items()):
            simulate(f"--to={self.home}/{name}", "--seed=1", "--batch", "--aborts=0", "--regions=1",
                     f"--changes={12 + extra}", "--other=10", f"--start=2026-01-05T09:00:{second:02}Z",
                     f"--duration={3 if name == 'long' else 1}s")
        self.changes = model.expected({"IMS1": f"{self.home}/logs"})
        self.jobs = {name: model.expected({"JOBS": f"{self.home}/{name}"}, batch=True) for name in JOBS}
        logs = [f"logs/{path.name}" for path in model.files(f"{self.home}/logs")]
        self.arrive(logs[:len(logs) // 3], ["read"])
        self.make("create", "bank.cab", "--source=IMS1=logs", "--size=64K", "--retpd=1")
        self.make("modify", "bank.cab", "--source=JOBS=batch", "--batch")
        self.add_engine("first")
        self.make(*RUN)
        self.add_engine("behind")
        self.arrive(logs[len(logs) // 3:], JOBS.keys() - {"read", "appended"})
        self.make("modify", "bank.cab", "--source=JOBS", "--accept-late")

    def add_engine(self, name):
        self.make("add", "bank.cab", f"--engine={name}", f"--to=out/{name}/", "--threads=1",
                  "--change-size=40K", *BANK)

    def arrive(self, logs, jobs):
        for folder, paths in ("logs", logs), ("batch", jobs):
            os.makedirs(f"{self.root}/{folder}", exist_ok=True)
            for path in paths:
                shutil.copy(f"{self.home}/{path}", f"{self.root}/{folder}")
            self.making += arrival(self.root, folder)

    def take_step(self, steps, disk, taken, durable):
        self.has_grown = self.has_grown and "grow" in steps[:-1]
        if steps[-1] != "grow":
            return super().take_step(steps, disk, taken, durable)
        if GROWING not in disk.files():  # How soon it may be released depends on the threads.
            return False
        self.has_grown = True
        with open(f"{self.home}/appended", "rb") as job:
            disk.apply([Event("write", GROWING, len(disk.files()[GROWING]), job.read()),
                        Event("sync", GROWING, 0, b"")])
        return False

    def wanted(self):
        jobs = [change for name, changes in self.jobs.items() for change in changes
                if self.has_grown or name != "appended"]
        return sorted(self.changes + jobs, key=lambda change: change["position"])

    def compare_with_model(self, files):
        """Where the late units go depends on the crashes, but is the same for all who read them."""
        first, behind = (chain[0].data for chain in essence(files).values())
        assert first == behind == self.replay_retained(files), "the engines and retention differ"
        lines, wanted = parse_lines(first), self.wanted()
        positions = [line["position"] for line in lines]
        equal(positions, sorted(set(positions)), "positions")
        marked = {identity(line) for line in lines if line.get("late")}
        equal(marked - set(map(identity, self.jobs["appended"])),
              set(map(identity, self.jobs["late"])), "the late changes")
        equal(len(lines), len(wanted), "counts")
        for changes in self.jobs["late"], self.jobs["appended"] * bool(self.has_grown):
            own = set(map(identity, changes))
            equal([unplaced(line) for line in lines if identity(line) in own],
                  list(map(unplaced, changes)), "changes of a job")
        equal([unplaced(line) for line in lines if identity(line) not in marked],
              [unplaced(change) for change in wanted if identity(change) not in marked], "changes")

    def compare_with_expected(self, files):
        self.compare_with_model(files)

    def judge(self, disk, taken):
        super().judge(disk, taken)
        equal(self.display(disk)["totals"]["committed"], len(self.wanted()), "the audit's totals")


def growing_logs(site, stride):
    """a job's log growing after a kill or a power cut at each change to the disk"""
    return sweeps.endure_all(site, sweeps.sample(
        (f"kill:{n} {cut} grow" for n in sweeps.points(site) for cut in ("", "drop")), stride))
