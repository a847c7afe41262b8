"""A site for the sweeps that has had a bad day: one of its two members has lost a log.

The server has stopped at that hole, which has been skipped. Both engines are then to reload: `early`
from before the hole, and `late` from after it. `late` also deletes its older receivers.
"""

import datetime
import os

import model
from disk import arrival
from simulation import BANK, simulate, source_flags
from torture import RUN, Site
from weirtest import equal, parse_json, parse_lines

KEPT_RECEIVERS = 2
TRUNCATIONS = [{"object_name": name, "change_op": "T"}
               for name in ("POSTING", "CARD", "ACCOUNT", "CUSTOMER")]


def commit_time(change):
    return datetime.datetime.fromisoformat(
        model.timestamp(int(change["position"][:16], 16) ^ model.TOP_BIT))


def lsn(record):
    return model.number(record[-8:])


def untouched(changes, folder, lost):
    """Those whose units had neither a record in the lost log, nor were open across it."""
    first = lsn(next(model.log(lost)))
    begun = {record[8:24].hex().upper() for record in model.log(folder)
             if record[4] == 0x99 and lsn(record) < first}
    inside = lost.read_bytes()
    return [change for change in changes if bytes.fromhex(change["uow"]) not in inside and not (
        change["uow"] in begun and int(change["position"].split("-")[2], 16) >= first)]


class GroupSite(Site):
    times = stopped_at = None

    def set_up(self):
        times = simulate(
            f"--to={self.root}/logs/", "--seed=1", "--members=2", "--changes=300", "--other=10",
            "--file-size=10K", f"--snapshot=20={self.home}/early",
            f"--snapshot=160={self.home}/late").snapshot_times
        self.times = {os.path.basename(folder): time for folder, time in times.items()}
        hole = self.lose_a_log(model.members(f"{self.root}/logs"))
        self.making += arrival(self.root, "logs")
        self.make("create", "bank.cab", "--size=64K",
                  *source_flags({name: f"logs/{name}" for name in ("IMS1", "IMS2")}))
        for name, flags in {"early": [], "late": [f"--keep-receivers={KEPT_RECEIVERS}"]}.items():
            self.make("add", "bank.cab", f"--engine={name}", f"--to=out/{name}/", "--threads=1",
                      "--change-size=40K", *BANK, *flags)
        self.make(*RUN, status=1)
        figures = parse_json(self.make("display", "bank.cab", "--json").out)
        self.stopped_at = figures["engines"][0]["position"]
        self.make("skip", "bank.cab", "--source=IMS1", f"--lsn={hole}", "--why=lost", "--confirm")
        for name in ("early", "late"):
            self.make("modify", "bank.cab", f"--engine={name}", f"--from={self.times[name]}",
                      f"--load=../{name}/BANKDB.unload")

    def lose_a_log(self, members):
        """Works out the changes that are left, and returns the LSNs of the hole."""
        lost = model.files(members["IMS1"])[2]
        records = list(model.log(lost))
        # The merge holds what one member has past the end of the other.
        end = min(model.number(list(model.log(folder))[-1][-16:-8]) ^ model.TOP_BIT
                  for folder in members.values())
        self.changes = [change for change in untouched(model.expected(members), members["IMS1"], lost)
                        if int(change["position"][:16], 16) <= end]
        lost.unlink()
        return f"{lsn(records[0])}-{lsn(records[-1])}"

    def wanted_of(self, name):
        """The members that each line must have. A reload gives positions of its own."""
        since = [change for change in self.changes
                 if commit_time(change) > datetime.datetime.fromisoformat(self.times[name])]
        before = [change for change in self.changes if change["position"] <= self.stopped_at]
        again = [{member: value for member, value in change.items() if member != "position"}
                 for change in since if change["position"] <= self.stopped_at]
        rows = [model.describe(row, model.layouts.BANK)
                for row in model.unloaded(f"{self.home}/{name}/BANKDB.unload")]
        assert before and rows and bool(again) == (name == "early"), "the story has gone wrong"
        return [*before, *TRUNCATIONS, *rows, *again, *since[len(again):]]

    def compare_with_model(self, files):
        for name in ("early", "late"):
            lines = parse_lines(b"".join(files[path] for path in sorted(files)
                                         if path.startswith(f"out/{name}/")))
            wanted = self.wanted_of(name)
            equal([{member: line.get(member) for member in change}
                   for line, change in zip(lines, wanted)], wanted, f"changes of {name}")
            equal(len(lines), len(wanted), f"counts of {name}")
            positions = [line["position"] for line in lines]
            equal(positions, sorted(set(positions)), f"positions of {name}")

    def may_delete(self, files):
        return set(sorted(path for path in files if path.startswith("out/late/"))[:-KEPT_RECEIVERS])
