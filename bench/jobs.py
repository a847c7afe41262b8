"""The programs that are timed. A job has the `input` that it reads, and `run()` gives a Sample."""

import dataclasses
import functools
import os
import re
import shutil
import subprocess

import peer
from measure import HELPERS, environment, kernel_name, timed
from simulation import summary
from weirtest import BUILD, EXAMPLES, WEIR, equal, parse_lines, weir

CHECKED_LINES = 1000
OUTPUT = HELPERS / "output"


def output_folder():
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    return OUTPUT


@functools.cache
def checked_output_bytes(source, kernel):
    """Converts once, untimed. Judges the first lines, and counts all the lines and bytes."""
    command = [WEIR, "convert", *source.prepare().arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          env=environment(kernel)) as process:
        head = b"".join(process.stdout.readline() for _ in range(CHECKED_LINES))
        size, lines = len(head), head.count(b"\n")
        while chunk := process.stdout.read1(1 << 20):
            size, lines = size + len(chunk), lines + chunk.count(b"\n")
    assert process.returncode == 0, f"{' '.join(map(str, command))} failed"
    equal(lines, source.changes, "counts of changes")
    source.check(parse_lines(head))
    return size


@dataclasses.dataclass
class Convert:
    input: object
    to: str = "null"  # Or pipe, file, or chain.
    kernel: str = None
    cores: int = None

    @property
    def label(self):
        return f"convert, {kernel_name(self.kernel)}"

    def run(self):
        kernel_name(self.kernel)
        source = self.input.prepare()
        size = checked_output_bytes(source, self.kernel)
        folder = output_folder()
        target = {"file": [f"--to={folder}/out.jsonl"], "chain": [f"--to={folder}/"]}.get(self.to)
        sample = timed([WEIR, "convert", *source.arguments, *(target or [])],
                       piped=self.to == "pipe", kernel=self.kernel, cores=self.cores)
        assert re.search(rf"\b{source.changes:,} changes", sample.messages), sample.messages
        if target:
            equal(sum(file.stat().st_size for file in folder.iterdir()), size, "sizes of output")
        return dataclasses.replace(sample, changes=source.changes, output_bytes=size)


@dataclasses.dataclass
class Peer:
    input: object  # An Extract.
    label = "peer"

    def run(self):
        source = self.input.prepare()
        sample = timed([peer.program()], stdin=source.paths[0])
        return dataclasses.replace(sample, changes=source.changes)


@dataclasses.dataclass
class Floor:
    """Reads the input and, if it `writes`, puts as many bytes on disk as convert does."""
    input: object
    writes: bool = True
    label = "floor"

    def run(self):
        source = self.input.prepare()
        size = checked_output_bytes(source, None) if self.writes else 0
        target = output_folder() / "out" if self.writes else os.devnull
        sample = timed([HELPERS / "floor", target, size, *source.paths])
        equal(os.stat(target).st_size, size, "sizes of output")
        return dataclasses.replace(sample, changes=source.changes, output_bytes=size)


@dataclasses.dataclass
class Simulate:
    """With its default settings, for as many changes as the input has."""
    input: object
    label = "simulate"

    def run(self):
        source = self.input.prepare()
        sample = timed([WEIR, "simulate", *source.described, "--to=-",
                        f"--changes={source.changes}"])
        equal(summary(sample.messages).committed_changes, source.changes)
        return dataclasses.replace(sample, changes=source.changes)


@dataclasses.dataclass
class ExitCalls:
    """Calls of the data capture exit and their commits, without the syncs."""
    input: object  # Only its count of changes matters.
    unit_size: int
    label = "exit"

    def run(self):
        changes = int(self.input.usual_changes * self.input.scale)
        spool, dbd = output_folder() / "spool", f"--dbd={EXAMPLES / 'rehosted.dbd'}"
        weir("spool", spool, dbd)
        sample = timed(["env", f"WEIR_SPOOL={spool}", HELPERS / "exit_calls", BUILD / "SQDICDCL.so",
                        changes, self.unit_size])
        weir("convert", dbd, "--to=/dev/null", spool).says(f"{changes:,} changes")
        return dataclasses.replace(sample, changes=changes)
