"""A site for the sweeps whose engines have exits, which note their calls in the journal.

`mover`'s post-change exit takes each receiver away. `keeper` deletes its older receivers, and its
pre-change exit prevents the change of the fourth until the stop.
"""

import contextlib
import ctypes
import os

import model
from disk import BY_CONSUMER, ENTRY, Disk, Event, arrival
from simulation import BANK, simulate
from torture import DETACHED, Site, with_removed
from weirtest import equal, parse_lines, write

KEPT_RECEIVERS = 2
CALL_BYTES = 240
PR_SET_CHILD_SUBREAPER = 36
HEAD = "".join(f"\\{byte:03o}" for byte in ENTRY.pack(b"exit", -1, 0, CALL_BYTES))
EXIT = f"""#!/bin/sh
case "$1 $2 $3" in
    C1*/keeper.0000000004.*" size") exit 1 ;;
    C2*/mover.*) rm -f "$2" ;;
esac
printf '{HEAD}%-{CALL_BYTES}s' "$1 out/${{2##*/out/}}" >> "$WEIR_JOURNAL"
"""


class WatchedDisk(Disk):
    """Holds each call of an exit, and each rename and deletion, against the manual."""

    def __init__(self):
        super().__init__()
        self.called = set()  # Of functions and receivers.
        self.agreed = {}  # What each receiver held when its pre-change exit last let it go.

    def apply(self, events):
        for event in events:
            if event.kind == "exit":
                self.call(*event.data.decode().split())
                continue
            if event.kind == "rename" and DETACHED.fullmatch(event.path):
                assert self.agreed.get(event.data) == self.find(event.data).cached, \
                    f"{event.path} was detached without the word of its pre-change exit"
            if event.kind == "unlink" and DETACHED.fullmatch(event.path) and event.number != BY_CONSUMER:
                assert {("C2", event.path), ("D1", event.path)} <= self.called, \
                    f"{event.path} was deleted before its exits had run"
            super().apply([event])

    def call(self, function, path):
        folder, name = os.path.split(path)
        self.called.add((function, path))
        if function == "C1":
            self.agreed[path] = bytes(self.find(path).durable)
        elif function == "C2":
            assert f"{name}.open" not in self.find(folder).durable, f"{path} may yet be attached again"
            if folder == "out/mover":
                super().apply([Event("unlink", path, 0, b"")])


class ExitSite(Site):
    disk_kind = WatchedDisk

    def await_stragglers(self):
        """An exit outlives a server that dies, and must not note its call in the next run's journal."""
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()

    def set_up(self):
        equal(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), 0, "results of prctl")
        simulate(f"--to={self.root}/logs/", "--seed=1", "--changes=200", "--other=10",
                 "--file-size=30K")
        self.making += arrival(self.root, "logs")
        self.changes = model.expected({"IMS1": f"{self.root}/logs"})
        program = write(f"{self.home}/exit", EXIT)
        program.chmod(0o700)
        self.make("create", "bank.cab", "--source=IMS1=logs", "--size=64K")
        deletion = [f"--keep-receivers={KEPT_RECEIVERS}", f"--pre-delete-exit={program}"]
        for name, flags in {"mover": ["--change-size=50K"],
                            "keeper": ["--change-size=20K", "--retry-after=1h", *deletion]}.items():
            self.make("add", "bank.cab", f"--engine={name}", f"--to=out/{name}/", "--threads=1", *BANK,
                      f"--pre-change-exit={program}", f"--post-change-exit={program}", *flags)

    def compare_with_model(self, files):
        for name in ("mover", "keeper"):
            equal(parse_lines(b"".join(files[path] for path in sorted(files)
                                       if path.startswith(f"out/{name}/{name}"))),
                  self.changes, f"changes of {name}")

    def may_delete(self, files):
        kept = sorted(path for path in files if path.startswith("out/keeper/"))[-KEPT_RECEIVERS:]
        return files.keys() - set(kept)

    def judge(self, disk, taken):
        super().judge(disk, taken)
        for path in filter(DETACHED.fullmatch, with_removed(disk)):
            assert ("C2", path) in disk.called, f"the post-change exit never ran for {path}"
