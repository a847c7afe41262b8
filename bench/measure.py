"""Running and timing one command."""

import dataclasses
import os
import subprocess

from weirtest import BUILD, Skip

HELPERS = BUILD / "bench"


@dataclasses.dataclass
class Sample:
    elapsed: float  # Seconds.
    cpu: float  # User plus system, of all threads.
    peak_bytes: int
    messages: str
    changes: int = 0
    output_bytes: int = 0


def environment(kernel=None):
    return {**os.environ, **({"WEIR_KERNEL": kernel} if kernel else {})}


def kernel_name(forced=None):
    """The JSON kernel that weir runs here. Skips the case if the processor lacks it."""
    name = subprocess.run([HELPERS / "kernel"], env=environment(forced), check=True,
                          capture_output=True, text=True).stdout.strip()
    if name == "none":
        raise Skip(f"there is no {forced or os.environ['WEIR_KERNEL']} kernel for this processor")
    return name


def timed(command, stdin=os.devnull, piped=False, kernel=None, cores=None):
    """Standard output goes to /dev/null: directly, or through a pipe whose reader is not timed."""
    allowed = sorted(os.sched_getaffinity(0))
    if cores and cores > len(allowed):
        raise Skip(f"this machine has fewer than {cores} cores")
    with open(stdin, "rb") as source, subprocess.Popen(
            [HELPERS / "timed", *map(str, command)], stdin=source, text=True,
            stderr=subprocess.PIPE,
            stdout=subprocess.PIPE if piped else subprocess.DEVNULL, env=environment(kernel),
            preexec_fn=lambda: os.sched_setaffinity(0, allowed[:cores])) as process:
        if piped:
            subprocess.run(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL, check=True)
        messages = process.stderr.read()
    assert process.returncode == 0, f"{' '.join(map(str, command))} failed:\n{messages}"
    elapsed, cpu, peak_kib = map(int, messages.splitlines()[-1].split())
    return Sample(elapsed / 1e6, cpu / 1e6, peak_kib * 1024, messages)
