"""Jobs that time the server. Each runs in the output folder, on a cab of its own."""

import contextlib
import dataclasses
import functools
import os
import pathlib
import statistics
import time

import model
import server
from jobs import job, output_folder, reference
from measure import HELPERS, SETTINGS, Sample, digest_of_files, read_threads, timed
from weirtest import WEIR, equal

ALLOWED_SECONDS = 0.005
TIMED_SYNCS = 100


@contextlib.contextmanager
def cab_for(source, *create_flags, logs=None):
    with contextlib.chdir(output_folder()):
        server.create(*create_flags, sources={"IMS": logs or source.folder})
        yield


def check_output(source, engine):
    equal(server.engine(engine)["changes"], source.changes, "counts of changes")
    equal(digest_of_files(server.receivers(engine)), reference(source), "outputs")
    return reference(source).size


@job
class Serve:
    """`run --until-idle`, with syncs, from start to exit."""
    input: object
    engines: int = 1
    create_flags: tuple = ()
    run_flags: tuple = ()
    kernel = None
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
    return sum(seconds for _, seconds in read_threads(process.pid).values())


def checkpointed_changes(engine):
    """Read from the checkpoint, which costs far less than a `weir display`."""
    folder = next(pathlib.Path(f"{server.CAB}.state/engines").glob(f"{engine}.*"))
    counts = []
    for path in folder.iterdir():
        head = path.read_bytes()
        at = 20 + model.number(head[16:20]) + 8 + 1 + 2 * 40
        counts.append(model.number(head[at:at + 8]))
    return max(counts, default=0)


@job
class Beside:
    """One engine's time for the whole input, alone or beside a `neighbour` that is held back."""
    input: object
    neighbour: str = None  # "paused", or a flag for it.
    kernel = None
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


@job
class Idle:
    input: object
    kernel = None
    label = "idle server"

    def run(self):
        source = self.input.prepare()
        with cab_for(source):
            server.add("files", described=source.described)
            with server.Server() as running:
                running.wait_for_changes("files", source.changes)
                time.sleep(1.2)  # The last restart point is checkpointed at leisure.
                before = cpu_seconds(running.process)
                time.sleep(SETTINGS.seconds)
                return Sample(SETTINGS.seconds, cpu_seconds(running.process) - before,
                              running.peak_bytes())


@functools.cache
def top_rate(source):
    sample = Serve(source).run()
    return sample.changes / sample.elapsed


@job
class Latency:
    """Feeds the log at a tenth of the server's top rate. `elapsed` is the time within which 99%
    of the commits went from reaching the source file to being in a synced checkpoint."""
    input: object
    kernel = None
    label = "server"

    def run(self):
        source = self.input.prepare()
        rate = int(top_rate(source) / 10)
        with cab_for(source, logs="logs"):
            server.add("files", described=source.described)
            with server.Server() as running:
                running.wait_for(lambda: server.engine("files")["state"] == "running", "its start")
                fed = timed([HELPERS / "latency", source.paths[0], "logs/log",
                             f"{server.CAB}.state/control", source.flags["unit_size"], rate,
                             int(SETTINGS.seconds * 1000)])
                delays = [int(word) / 1e6 for word in fed.messages.splitlines()[0].split()]
                sample = Sample(statistics.quantiles(delays, n=100, method="inclusive")[-1],
                                cpu_seconds(running.process), running.peak_bytes())
            converted = timed([WEIR, "convert", *source.described, "logs"], stdout="pipe").output
            equal(digest_of_files(server.receivers("files")), converted, "outputs")
            equal(converted.head, reference(source).head[:converted.size], "first lines")
        return sample


@job
class Allowance:
    """`elapsed` is what a commit may take: 5 ms, and twice the median sync of an appended page."""
    input: object
    label = "5 ms and two syncs"

    def run(self):
        times = []
        with open(output_folder() / "synced", "wb", buffering=0) as file:
            for _ in range(TIMED_SYNCS):
                file.write(os.urandom(4096))
                start = time.monotonic()
                os.fdatasync(file.fileno())
                times.append(time.monotonic() - start)
        return Sample(ALLOWED_SECONDS + 2 * statistics.median(times), 0)
