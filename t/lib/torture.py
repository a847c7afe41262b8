"""Takes a small site through a schedule of faults, lets it finish, and judges what it delivered.

A schedule is a line of steps:

    run               the server runs until it is idle
    kill:57           likewise, but only its first 57 changes to the disk happen (modulo all)
    EIO:sync:3        likewise, but its third sync fails; also short:write:3 and EINTR:read:3
    EIO:complete:1    the same, of the completions of queued writes
    EIO:sync:3+       and all after it; with short and EINTR, every other one
    drop              power is lost, and with it all that was not synced
    reorder, garble   the same, but any part survives; or sectors being written hold rubbish
    take              a consumer takes the detached receivers away
    look              `weir display` says how many changes are durable, which must never fall
    verify            `weir verify` finds no fault
    release           the logs that `weir display` lists as safe to delete are deleted
"""

import collections
import errno
import io
import os
import pathlib
import pickle
import random
import re
import shutil
import subprocess
import tempfile
import types

import containers
import model
from disk import POWER_CUTS, Disk, arrival, read_journal, removal
from simulation import BANK, simulate
from weirtest import (BUILD, EXAMPLES, ROOT, SANITIZED, SEED, equal, parse_json, parse_lines, weir,
                      write)

FAULTY = BUILD / "t/weir-faulty"
PATIENCE_SECONDS = 60 if SANITIZED else 20
HARMLESS = ("short", "EINTR", "EAGAIN", "EINVAL", "ECANCELED")
DETACHED = re.compile(r"out/.*\.\d{10}\.(jsonl|avro)")
RETAINED = "bank.cab.state/receivers/"
RUN = ("run", "--until-idle", "--ptk=14", "bank.cab")

Story = collections.namedtuple("Story", "simulate create engines")
Run = collections.namedtuple("Run", "status out err events")

STORIES = {
    # A load, spill, offload, retention, a change of layout, and changes of JSON and Avro receivers.
    "chains": Story(["--changes=450", "--unit-size=1-200", "--file-size=100K"],
                    ["--size=64K", "--memory=64K", "--highoffload=30", "--lowoffload=10",
                     "--retpd=1", "--change-size=20K"],
                    {"json": ["--to=out/json/", "--change-size=60K", "--load=../bank.unload"],
                     "avro": ["--to=out/avro/", "--change-size=20K", "--format=avro"]}),
    # One file, long enough for the writer to use its queue.
    "file": Story(["--changes=4000"], ["--size=1M"],
                  {"json": ["--to=all.jsonl", "--load=../bank.unload"]}),
}


class NotFired(Exception):
    """The run made fewer such calls than the schedule's number."""


def avro_long(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return (value | byte << shift) >> 1


def avro_datums(container):
    """Its header, count and datums, which unlike its blocks do not depend on the checkpoints."""
    marker = container[-16:]
    stream = io.BytesIO(container)
    header, count, datums = stream.read(container.index(marker) + 16), 0, b""
    while stream.tell() < len(container):
        count += avro_long(stream)
        datums += stream.read(avro_long(stream))
        equal(stream.read(16), marker, "sync markers")
    return header, count, datums


def essence(files):
    """What is the same in every right outcome: by chain, or lone file, all that it holds."""
    found = {}
    for path, data in sorted(files.items()):
        if path.startswith(("out/", "all.")):
            assert data and not path.endswith(".open"), f"{path} is empty or still attached"
            header, count, data = avro_datums(data) if path.endswith(".avro") else (b"", 0, data)
            chain = found.setdefault(path.split(".0")[0], [])
            if not chain or chain[-1].header != header:
                chain.append(types.SimpleNamespace(header=header, count=0, data=bytearray()))
            chain[-1].count += count
            chain[-1].data += data
    return found


def with_removed(disk):
    """Its files, and the detached receivers that have been taken or deleted."""
    return {**{path: data for path, data in disk.removed.items() if DETACHED.fullmatch(path)},
            **disk.files()}


def fault_words(step):
    """As WEIR_FAULT has them."""
    cause, call, number = step.split(":")
    code = getattr(errno, cause) if cause.startswith("E") else {"short": 0, "KILL": -1}[cause]
    every = number.endswith("+") * (2 if cause in HARMLESS else 1)
    return f"{call} {number.rstrip('+')} {code} {every}"


def with_new_layout(changes, last_old):
    """What the Avro engine makes of them: one field of a card is renamed after that position."""
    def renamed(image):
        return {name.replace("card_status", "card_state"): value for name, value in image.items()}

    return [{name: renamed(value) if name.endswith("_image") and change["position"] > last_old
             else value for name, value in change.items()} for change in changes]


class Site:
    """A context: the site, in a temporary folder."""

    disk_kind = Disk

    def __init__(self, story="chains"):
        self.story = story
        self.folder = tempfile.TemporaryDirectory(
            prefix="weir-torture-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
        self.home = os.path.realpath(self.folder.name)
        self.root = f"{self.home}/site"
        self.sabotage = self.last_old = None
        self.runs = {}  # By the steps that led to them: schedules that start alike share runs.
        self.replays = {}
        self.making = []
        os.mkdir(self.root)
        self.set_up()
        self.begin()

    def begin(self):
        self.undisturbed = self.run_after((), self.new_disk())
        self.expected, self.expected_replay = self.judge_by_model()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.folder.cleanup()

    def set_up(self):
        story = STORIES[self.story]
        start = simulate(f"--to={self.root}/logs/", "--seed=1", "--roots=6",
                         f"--unload={self.home}/bank.unload", *story.simulate).from_time
        self.making += arrival(self.root, "logs")
        commands = [["create", "bank.cab", "--source=IMS1=logs", *story.create]]
        commands += [["add", "bank.cab", f"--engine={name}", f"--from={start}", "--threads=1",
                      *BANK, *flags] for name, flags in story.engines.items()]
        self.changes = model.expected({"IMS1": f"{self.root}/logs"})
        if "avro" in story.engines:
            commands.append(self.change_of_layout())
        for command in commands:
            self.make(*command)

    def make(self, *command, status=0):
        run = self.weir(command)
        equal(run.status, status, f"statuses ({run.err})")
        self.making += run.events
        return run

    def change_of_layout(self):
        units = {change["uow"]: change["position"] for change in self.changes}
        self.last_old = list(units.values())[len(units) // 2]
        card = (EXAMPLES / "card.cpy").read_text().replace("CARD-STATUS", "CARD-STATE ")
        return ["modify", "bank.cab", "--engine=avro", f"--effective={self.last_old}",
                f"--copybook=CARD={write(f'{self.home}/card.cpy', card)}"]

    def weir(self, arguments, fault=None):
        return self.journalled([FAULTY, *arguments], fault)

    def journalled(self, command, fault, stdin=b"", **variables):
        journal = pathlib.Path(self.home, "journal")
        env = {**os.environ, "WEIR_JOURNAL": str(journal), "WEIR_FAULT": fault or "none 0 0 0",
               **variables}
        if env["WEIR_FAULT"].startswith("allocate"):  # That ends the process, joining no thread.
            env["TSAN_OPTIONS"] += ":report_thread_leaks=0"
        try:
            done = subprocess.run(command, cwd=self.root, env=env, input=stdin, check=False,
                                  capture_output=True, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired as hang:
            return Run(None, b"", (hang.stderr or b"").decode(), [])
        self.await_stragglers()
        return Run(done.returncode, done.stdout, done.stderr.decode(),
                   read_journal(journal.read_bytes(), self.root))

    def await_stragglers(self):
        """For a site whose server starts programs."""

    def set_sabotage(self, sabotage):
        """A function that rewrites each run's events, to stand for a Weir with a flaw; or None."""
        self.sabotage, self.runs = sabotage, {(): self.undisturbed}

    def new_disk(self):
        disk = self.disk_kind()
        disk.apply(self.sabotage(self.making) if self.sabotage else self.making)
        return disk

    def judge_by_model(self):
        """Later outcomes need only be compared with this one, which is far quicker."""
        disk = self.new_disk()
        disk.apply(self.undisturbed.events)
        files = disk.files()
        equal(files, {str(path.relative_to(self.root)): path.read_bytes()
                      for path in pathlib.Path(self.root).rglob("[!.]*") if path.is_file()},
              "the journal's files and the real ones")
        files = with_removed(disk)
        self.compare_with_model(files)
        return essence(files), self.replay_retained(files)

    def compare_with_model(self, files):
        rows = [model.describe(row, model.layouts.BANK)
                for row in model.unloaded(f"{self.home}/bank.unload")]
        lines = parse_lines(b"".join(files[path] for path in sorted(files) if ".jsonl" in path))
        equal([{name: line[name] for name in row} for line, row in zip(lines, rows)], rows, "rows")
        equal(lines[len(rows):], self.changes, "changes")
        if replayed := self.replay_retained(files):
            equal(parse_lines(replayed), self.changes, "retained changes")
        if "avro" in STORIES[self.story].engines:
            containers.same_values(containers.read_folder(f"{self.root}/out/avro"),
                                   with_new_layout(self.changes, self.last_old))

    def replay_retained(self, files):
        receivers = tuple((os.path.basename(path), bytes(data))
                          for path, data in sorted(files.items()) if path.startswith(RETAINED))
        if receivers and receivers not in self.replays:
            shutil.rmtree(f"{self.home}/retained", ignore_errors=True)
            paths = [write(f"{self.home}/retained/{name}", data) for name, data in receivers]
            self.replays = {receivers: weir("convert", "--threads=1", *BANK, *paths).out}
        return self.replays.get(receivers)

    def run_after(self, steps, disk, fault=None):
        if steps not in self.runs:
            disk.lay_out(self.root)
            self.runs[steps] = self.weir(RUN, fault)
        run = self.runs[steps]
        assert run.status is not None, "the server hangs"
        assert fault or run.status == 0, f"status {run.status} with no fault"
        return run._replace(events=self.sabotage(run.events)) if self.sabotage else run

    def run_with_fault(self, steps, disk):
        cause, call, _ = steps[-1].split(":")
        run = self.run_after((*steps, "faulty"), disk, fault_words(steps[-1]))
        if not any(event.kind == "fault" for event in run.events):
            raise NotFired(steps[-1])
        if run.status != 0 and cause != "KILL":
            assert run.status == 1 and cause not in HARMLESS, f"status {run.status}"
            reason = "out of memory" if call == "allocate" else os.strerror(getattr(errno, cause))
            assert reason.lower() in run.err.lower(), "the cause is not given"
        return run

    def display(self, disk):
        disk.lay_out(self.root)
        run = self.weir(["display", "bank.cab", "--json"])
        disk.apply(run.events)
        return parse_json(run.out)

    def release(self, disk):
        """Returns how many logs went."""
        paths = [path for source in self.display(disk)["sources"] for path in source["releasable"]]
        for path in paths:
            disk.apply(removal(os.path.relpath(os.path.join(self.root, path), self.root)))
        return len(paths)

    def look(self, disk, durable):
        for engine in self.display(disk)["engines"]:
            assert engine["changes"] >= durable[engine["name"]], f"{engine['name']} went back"
            durable[engine["name"]] = engine["changes"]

    def take_step(self, steps, disk, taken, durable):
        """Returns whether the server claimed to have delivered everything."""
        step = steps[-1]
        if step in POWER_CUTS:
            disk.lose_power(step, random.Random(f"{SEED} {steps}"))
        elif step == "look":
            self.look(disk, durable)
        elif step == "release":
            self.release(disk)
        elif step == "verify":
            disk.lay_out(self.root)
            run = self.weir(["verify", "bank.cab"])
            equal(run.status, 0, f"statuses of verify ({run.err})")
        elif step == "take":
            for path in filter(DETACHED.fullmatch, disk.files()):
                taken.add(path)
                disk.apply(removal(path))
        elif step.startswith("kill:"):
            events = self.run_after(steps[:-1], disk).events
            disk.apply(events[:int(step[5:]) % len(events)])
        else:
            run = (self.run_after(steps[:-1], disk) if step == "run"
                   else self.run_with_fault(steps, disk))
            disk.apply(run.events)
            return run.status == 0
        return False

    def follow(self, steps):
        disk, taken, seen, complete = self.new_disk(), set(), {}, False
        durable = collections.Counter()
        for count in range(1, len(steps) + 2):
            if count > len(steps) and complete:
                break
            complete = self.take_step((*steps, "run")[:count], disk, taken, durable)
            files = disk.files()
            for path in filter(DETACHED.fullmatch, disk.reused):
                raise AssertionError(f"{path} was delivered twice")
            for path in filter(DETACHED.fullmatch, files):
                assert seen.setdefault(path, bytes(files[path])) == files[path], f"{path} changed"
            if complete:
                self.judge(disk, taken)
        disk.lose_power("drop", None)  # What a server has finished stays so.
        self.judge(disk, taken)

    def may_delete(self, files):
        """The receivers, of all there have been, that the site's rules do not keep."""
        return set()

    def judge(self, disk, taken):
        files = with_removed(disk)
        equal(files.keys() - disk.files().keys() - taken - self.may_delete(files), set(), "losses")
        for path, data in files.items():
            if DETACHED.fullmatch(path) and path.endswith(".jsonl"):
                assert b'"seq":1,' in data[:data.index(b"\n")], f"{path} starts inside a unit"
        self.compare_with_expected(files)

    def compare_with_expected(self, files):
        found = essence(files)
        equal(sorted(found), sorted(self.expected), "names of the output")
        for name, contents in self.expected.items():
            assert found[name] == contents, f"{name} differs from the model's"
        assert self.replay_retained(files) == self.expected_replay, "what is retained differs"

    def endure(self, schedule):
        """False if a fault of the schedule never fired."""
        steps = tuple(schedule.split())
        self.runs = {key: run for key, run in self.runs.items() if key == steps[:len(key)]}
        try:
            self.follow(steps)
        except NotFired:
            return False
        except (AssertionError, ValueError, IndexError) as failure:
            said = list(self.runs.values())[-1].err
            raise AssertionError(f"{schedule}: {failure}\n{said}{self.keep(steps)}") from failure
        return True

    def keep(self, steps):
        """Threads interleave anew in each run, so those before the last are kept as they were."""
        if self.sabotage:
            return ""
        with tempfile.NamedTemporaryFile(prefix="weir-schedule-", delete=False) as file:
            earlier = dict(list(self.runs.items())[:-1])
            pickle.dump((type(self), self.story, steps, self.making, earlier), file)
        return f"Replay it with: WEIR_SEED={SEED} {ROOT}/t/torture --replay {file.name}"


def replay(path):
    kind, story, steps, making, runs = pickle.loads(pathlib.Path(path).read_bytes())
    with kind(story) as site:
        site.making, site.runs = making, runs
        site.follow(steps)
