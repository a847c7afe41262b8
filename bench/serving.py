"""Jobs that time the server. Each runs in the output folder, on a cab of its own."""

import contextlib
import dataclasses
import os
import pathlib
import statistics
import time

import model
import server
from jobs import checked_output_bytes, output_folder
from measure import HELPERS, Sample, timed
from weirtest import WEIR, equal

IDLE_SECONDS = 3
LATENCY_SECONDS = 2


@contextlib.contextmanager
def cab_for(source, *create_flags, logs=None):
    with contextlib.chdir(output_folder()):
        server.create(*create_flags, sources={"IMS": logs or source.folder})
        yield


def check_output(source, engine):
    equal(server.engine(engine)["changes"], source.changes, "counts of changes")
    size = sum(path.stat().st_size for path in server.receivers(engine))
    equal(size, checked_output_bytes(source, None), "sizes of output")
    return size


@dataclasses.dataclass
class Serve:
    """`run --until-idle`, with syncs, from start to exit."""
    input: object
    engines: int = 1
    create_flags: tuple = ()
    run_flags: tuple = ()
    label = "server"

    def run(self):
        source = self.input.prepare()
        with cab_for(source, *self.create_flags):
            for number in range(self.engines):
                server.add(f"e{number}", described=source.described)
            sample = timed([WEIR, "run", "--until-idle", *self.run_flags, server.CAB])
            size = sum(check_output(source, f"e{number}") for number in range(self.engines))
        return dataclasses.replace(sample, changes=source.changes * self.engines, output_bytes=size)


def cpu_seconds(process):
    """To the nanosecond, unlike the ticks of /proc/PID/stat."""
    threads = pathlib.Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def checkpointed_changes(engine):
    """Read from the checkpoint, which costs far less than a `weir display`."""
    folder = next(pathlib.Path(f"{server.CAB}.state/engines").glob(f"{engine}.*"))
    counts = []
    for path in folder.iterdir():
        head = path.read_bytes()
        at = 20 + model.number(head[16:20]) + 8 + 1 + 2 * 40
        counts.append(model.number(head[at:at + 8]))
    return max(counts, default=0)


@dataclasses.dataclass
class Beside:
    """One engine's time for the whole input, alone or beside a `neighbour` that is held back."""
    input: object
    neighbour: str = None  # "paused", or a flag for it.
    label = "server"

    def run(self):
        source = self.input.prepare()
        with cab_for(source, "--size=64M", logs="logs"):
            server.add("timed", described=source.described)
            if self.neighbour:
                flags = [] if self.neighbour == "paused" else [self.neighbour]
                server.add("other", *flags, described=source.described)
            with server.Server() as running:
                if self.neighbour == "paused":
                    running.verb("pause", "--engine=other")
                running.wait_for(lambda: server.engine("timed")["state"] == "running", "its start")
                start = time.monotonic()
                for path in source.paths:
                    os.link(path, f"logs/{path.name}")
                running.wait_for(lambda: checkpointed_changes("timed") == source.changes, "the end")
                sample = Sample(time.monotonic() - start, cpu_seconds(running.process),
                                running.peak_bytes(), "", source.changes)
            check_output(source, "timed")
        return sample


@dataclasses.dataclass
class Idle:
    input: object
    label = "idle server"

    def run(self):
        source = self.input.prepare()
        with cab_for(source):
            server.add("files", described=source.described)
            with server.Server() as running:
                running.wait_for_changes("files", source.changes)
                time.sleep(1.2)  # The last restart point is checkpointed at leisure.
                before = cpu_seconds(running.process)
                time.sleep(IDLE_SECONDS)
                return Sample(IDLE_SECONDS, cpu_seconds(running.process) - before,
                              running.peak_bytes(), "")


@dataclasses.dataclass
class Latency:
    """Feeds the log at a tenth of the server's top rate. `elapsed` is the time within which 99%
    of the commits went from reaching the source file to being in a synced checkpoint."""
    input: object
    label = "server"

    def run(self):
        source = self.input.prepare()
        top = Serve(self.input).run()
        with cab_for(source, logs="logs"):
            server.add("files", described=source.described)
            with server.Server() as running:
                running.wait_for(lambda: server.engine("files")["state"] == "running", "its start")
                fed = timed([HELPERS / "latency", source.paths[0], "logs/log",
                             f"{server.CAB}.state/control", source.flags["unit_size"],
                             int(top.changes / top.elapsed / 10), LATENCY_SECONDS])
                delays = [int(word) / 1e6 for word in fed.messages.splitlines()[0].split()]
                return Sample(statistics.quantiles(delays, n=100)[-1], cpu_seconds(running.process),
                              running.peak_bytes(), "")
