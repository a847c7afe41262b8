"""Running and timing one command, and summing up its output."""

import collections
import contextlib
import dataclasses
import functools
import os
import pathlib
import subprocess
import time

from weirtest import BUILD, Skip

HELPERS = BUILD / "bench"
POLL_SECONDS = 0.001


@dataclasses.dataclass
class Settings:
    changes: int  # In an input of usual size.
    rounds: int
    seconds: float  # That a job lasts which watches a server.


SETTINGS = Settings(changes=2_000_000, rounds=5, seconds=2)


@dataclasses.dataclass
class Digest:
    size: int
    lines: int
    hash: int
    head: bytes = dataclasses.field(repr=False)


@dataclasses.dataclass
class Sample:
    elapsed: float  # Seconds.
    cpu: float  # User plus system, of all threads.
    peak_bytes: int = 0
    messages: str = ""
    changes: int = 0
    output_bytes: int = 0
    output: Digest = None  # Of what went to a pipe.
    thread_cpu: dict = None  # By the name of the threads.


def environment(kernel=None):
    return {**os.environ, **({"WEIR_KERNEL": kernel} if kernel else {})}


@functools.cache
def kernel_name(forced=None):
    """The JSON kernel that weir runs here. Skips the case if the processor lacks it."""
    name = subprocess.run([HELPERS / "kernel"], env=environment(forced), check=True,
                          capture_output=True, text=True).stdout.strip()
    if name == "none":
        raise Skip(f"there is no {forced or os.environ['WEIR_KERNEL']} kernel for this processor")
    return name


def digest(*paths, stream=None):
    printed = subprocess.check_output([HELPERS / "digest", *(paths or "-")], stdin=stream)
    counts, head = printed.split(b"\n", 1)
    return Digest(*map(int, counts.split()), head)


def digest_of_files(paths):
    """Of their contents in this order, expanded if they are compressed."""
    if paths[0].suffix != ".zst":
        return digest(*paths)
    with subprocess.Popen(["zstdcat", *paths], stdout=subprocess.PIPE) as process:
        found = digest(stream=process.stdout)
    assert process.returncode == 0, "zstdcat failed"
    return found


def written_bytes():
    """What write() has taken from this process, and from all that it has waited for."""
    return int(pathlib.Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


def read_threads(pid):
    """{id: (name, CPU seconds)}. To the nanosecond, unlike the ticks of /proc/PID/stat."""
    found = {}
    for thread in os.listdir(f"/proc/{pid}/task"):
        with open(f"/proc/{pid}/task/{thread}/schedstat", "rb", 0) as times, \
                open(f"/proc/{pid}/task/{thread}/comm", "rb", 0) as name:
            found[thread] = name.read().decode().strip(), int(times.read().split()[0]) / 1e9
    return found


def follow_threads(timer):
    """CPU seconds of the command's threads, by name, up to the last poll of each."""
    children = pathlib.Path(f"/proc/{timer.pid}/task/{timer.pid}/children")
    threads, seconds = {}, collections.Counter()
    while timer.poll() is None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # One has just ended.
            for pid in children.read_text().split():
                threads.update(read_threads(pid))
        time.sleep(POLL_SECONDS)
    for name, used in threads.values():
        seconds[name] += used
    return seconds


def timed(command, stdin=os.devnull, stdout=os.devnull, kernel=None, cores=None, by_thread=False):
    """`stdout` is a path, whose bytes are counted, or "pipe", whose reader is not timed."""
    allowed = sorted(os.sched_getaffinity(0))
    if cores and cores > len(allowed):
        raise Skip(f"this machine has fewer than {cores} cores")
    piped, written_before = stdout == "pipe", written_bytes()
    with open(stdin, "rb") as source, open(os.devnull if piped else stdout, "wb") as sink, \
            subprocess.Popen([HELPERS / "timed", *map(str, command)], stdin=source,
                             stdout=subprocess.PIPE if piped else sink, stderr=subprocess.PIPE,
                             env=environment(kernel),
                             preexec_fn=lambda: os.sched_setaffinity(0, allowed[:cores])) as timer:
        output = digest(stream=timer.stdout) if piped else None
        thread_cpu = follow_threads(timer) if by_thread else None
        messages = timer.stderr.read()
    assert timer.returncode == 0, f"{' '.join(map(str, command))} failed:\n{messages.decode()}"
    elapsed, cpu, peak_kib = map(int, messages.splitlines()[-1].split())
    size = output.size if piped else written_bytes() - written_before - len(messages)
    return Sample(elapsed / 1e6, cpu / 1e6, peak_kib * 1024, messages.decode(), output_bytes=size,
                  output=output, thread_cpu=thread_cpu)
