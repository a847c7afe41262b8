"""A site for sweeps of the exit's spool, where the programs that commit meet the faults.

Its schedules have torture.py's steps, but each `kill` and failure is of a program that commits one
unit. So is the step `commit`, and `run` is still the server's. In the end one more unit is
committed. What the server has delivered then must hold each unit whose commit returned 0, and none
whose commit did not; one that was interrupted may be there or not, but only whole.
"""

import random

from disk import POWER_CUTS
from spooling import buyer, shop
from sweeps import endure_all, endure_each_call, sample
from torture import NotFired, Site, fault_words, with_removed
from weirtest import BUILD, SEED, equal, parse_lines

CALLER = [BUILD / "t/bin/exit_caller", BUILD / "t/exit-faulty.so", "SQDICDCL"]
# The changes of a unit, by story: over two sectors, so that one is that unit's alone; or so few that
# all units share a sector.
UNIT_CHANGES = {"spool": 45, "small-spool": 3}
FULL_SIZES = {"spool": "12K", "small-spool": "1K"}
# A file holds two units. These come before a commit into a new file, a used one and a full one.
STARTS = ("", "commit", "commit commit")
ENDS = ("", "drop", "reorder", "garble", "run drop", "run garble", "commit drop", "commit reorder",
        "commit garble", "run release reorder", "run release garble")
EVENTS_OF_A_COMMIT = 24  # More than one has that starts a file.
DOUBT = "may yet be delivered"


class SpoolSite(Site):
    def set_up(self):
        described = shop(path=f"{self.home}/shop.dbd")
        self.make("spool", "spool", *described, f"--change-size={FULL_SIZES[self.story]}")
        self.make("create", "bank.cab", "--source=EXIT=spool")
        self.make("add", "bank.cab", "--engine=json", "--to=out/json/", "--threads=1", *described)

    def compare_with_model(self, files):
        equal([path for path in files if path.startswith("out/")], [], "receivers of no commit")

    def commit(self, steps, disk, key):
        """Returns whether the unit must be delivered, or None if it may be."""
        step = steps[-1]
        fails = step != "commit" and not step.startswith("kill:")
        if steps not in self.runs:
            disk.lay_out(self.root)
            script = "\n".join([*[buyer(key)] * UNIT_CHANGES[self.story], "commit", ""]).encode()
            self.runs[steps] = self.journalled(CALLER, fails and fault_words(step), script,
                                               WEIR_SPOOL="spool")
        run = self.runs[steps]
        equal(run.status, 0, "statuses of the program")
        if step.startswith("kill:"):
            if int(step[5:]) >= len(run.events):
                raise NotFired(step)
            disk.apply(run.events[:int(step[5:])])
            return None
        if fails and not any(event.kind == "fault" for event in run.events):
            raise NotFired(step)
        disk.apply(run.events)
        committed = run.out.splitlines()[-1] == b"0 0"
        assert committed or fails, "a commit failed with no fault"
        return None if DOUBT in run.err else committed

    def follow(self, steps):
        disk, fates = self.new_disk(), {}
        steps = (*steps, "commit", "drop", "run", "drop")
        for count, step in enumerate(steps, 1):
            if step in POWER_CUTS:
                disk.lose_power(step, random.Random(f"{SEED} {steps[:count]}"))
            elif step == "release":
                self.release(disk)
            elif step == "run":
                disk.apply(self.run_after(steps[:count], disk).events)
            else:
                fates[f"K{count:03}"] = self.commit(steps[:count], disk, f"K{count:03}")
        files = with_removed(disk)
        keys = [change["after_image"]["buyerid"] for path in sorted(files) if path.startswith("out/")
                for change in parse_lines(bytes(files[path]))]
        units = [key for key, fate in fates.items() if fate or (fate is None and key in keys)]
        equal(keys, [key for key in units for _ in range(UNIT_CHANGES[self.story])], "keys")


def killed_commits(site, stride):
    """a program killed at each step of a commit; then perhaps the server, and a power cut"""
    return endure_all(site, sample((f"{start} kill:{n} {end}" for start in STARTS
                                    for n in range(1, EVENTS_OF_A_COMMIT) for end in ENDS), stride))


def failed_commits(site, stride):
    """each call of a commit failing, also while it takes over an interrupted one"""
    return sum(endure_each_call(site, f"{start} EIO:{call}:{{}}{lasting} {end}", stride)
               for start in (*STARTS, "kill:2", "commit kill:1", "commit garble")
               for call in ("open", "read", "write", "sync", "rename", "truncate")
               for lasting in ("", "+") for end in ("", "run drop", "garble"))


def crashed_takeovers(site, stride):
    """a power cut at each step of a commit that follows a kill or another power cut"""
    starts = ("kill:2", "commit drop", "commit garble", "commit kill:1 garble", "commit kill:2 garble")
    return endure_all(site, sample((f"{start} kill:{n} garble" for start in starts
                                    for n in range(1, EVENTS_OF_A_COMMIT)), stride))


SPOOL_SWEEPS = (killed_commits, failed_commits, crashed_takeovers)
