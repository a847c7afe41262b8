"""The programs that are timed. A job has the `input` that it reads, a `label`, and, if it formats,
a `kernel`: None for the best. `run()` checks the output and gives a Sample.

Output is checked against a reference: an untimed conversion by the portable kernel on one thread,
whose changes are counted and whose first ones are judged by the model. What a timed run writes to
a file or a pipe must have the reference's hash. One that writes to /dev/null must write as many
bytes, and the same command, run once more into a pipe, must give that hash.
"""

import dataclasses
import functools
import os
import re
import shutil

import peer
from measure import HELPERS, SETTINGS, digest_of_files, kernel_name, timed
from simulation import summary
from weirtest import BUILD, EXAMPLES, WEIR, equal, parse_json, parse_lines, weir

OUTPUT = HELPERS / "output"
STRAY_BYTES_MAX = 256  # The names of threads, and their wake-ups, are writes too.

job = dataclasses.dataclass(frozen=True)  # Equal jobs share their checks.


def output_folder():
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    return OUTPUT


def first_lines(output):
    return parse_lines(output.head[:output.head.rindex(b"\n")])


def check_size(sample, expected):
    assert 0 <= sample.output_bytes - expected.size <= STRAY_BYTES_MAX, \
        f"{sample.output_bytes:,} bytes were written, not {expected.size:,}"


@functools.cache
def piped(*command, stdin=os.devnull, kernel=None):
    return timed(command, stdin=stdin, stdout="pipe", kernel=kernel).output


def convert_plainly(*arguments):
    return piped(WEIR, "convert", *arguments, "--threads=1", kernel="portable")


@functools.cache
def reference(source):
    """The digest of the input as JSON."""
    output = convert_plainly(*source.prepare().arguments)
    equal(output.lines, source.changes, "counts of changes")
    source.check(first_lines(output))
    return output


@job
class Convert:
    input: object
    to: str = "null"  # Or pipe, file, or chain.
    kernel: str = None
    cores: int = None
    flags: tuple = ()  # That leave the output as it is, once it is expanded.
    by_thread: bool = False
    label = "convert"

    def arguments(self):
        return self.input.arguments

    def reference(self):
        return reference(self.input)

    def run(self):
        kernel_name(self.kernel)
        source = self.input.prepare()
        expected = self.reference()
        command = [WEIR, "convert", *self.arguments(), *self.flags]
        folder = output_folder()
        target = {"file": [f"--to={folder}/out"], "chain": [f"--to={folder}/"]}.get(self.to, [])
        sample = timed(command + target, stdout="pipe" if self.to == "pipe" else os.devnull,
                       kernel=self.kernel, cores=self.cores, by_thread=self.by_thread)
        assert re.search(rf"\b{source.changes:,} changes \(", sample.messages), sample.messages
        if target:
            equal(digest_of_files(sorted(folder.iterdir())), expected, "outputs")
        else:
            check_size(sample, expected)
            equal(sample.output or piped(*command, kernel=self.kernel), expected, "outputs")
        return dataclasses.replace(sample, changes=source.changes, output_bytes=expected.size)


@job
class Peer:
    input: object  # An Extract.
    label = "peer"

    def run(self):
        source = self.input.prepare()
        expected = piped(peer.program(), stdin=source.paths[0])
        sample = timed([peer.program()], stdin=source.paths[0])
        equal(expected.lines, source.changes, "counts of changes")
        check_size(sample, expected)
        return dataclasses.replace(sample, changes=source.changes)


@job
class Floor:
    """Reads the input and, if it `writes`, puts as many bytes on disk as convert does."""
    input: object
    writes: bool = True
    label = "floor"

    def run(self):
        source = self.input.prepare()
        size = reference(source).size if self.writes else 0
        target = output_folder() / "out" if self.writes else os.devnull
        sample = timed([HELPERS / "floor", target, size, *source.paths])
        equal(os.stat(target).st_size, size, "sizes of output")
        return dataclasses.replace(sample, changes=source.changes, output_bytes=size)


def timed_report(source, *arguments):
    """The sample of a command that prints JSON, and that JSON."""
    path = output_folder() / "report"
    sample = timed([WEIR, *arguments, "--json"], stdout=path)
    return dataclasses.replace(sample, changes=source.changes), parse_json(path.read_bytes())


@job
class Check:
    input: object
    kernel = None
    label = "check"

    def run(self):
        source = self.input.prepare()
        sample, report = timed_report(source, "check", *source.arguments)
        equal(sum(layout["records"] for layout in report["layouts"]), source.changes, "records")
        equal(any(finding["kind"] == "invalid_values" for finding in report["findings"]),
              "invalid" in source.flags, "findings of invalid values")
        return sample


@job
class Inspect:
    input: object  # One member's log.
    label = "inspect"

    def run(self):
        source = self.input.prepare()
        sample, report = timed_report(source, "inspect", *source.paths)
        changes, units = report["log"]["changes"], report["log"]["units"]
        equal((changes["committed"], units["committed"], units["aborted"], report["problem_count"]),
              (source.changes, source.summary.committed_units, source.summary.aborted_units, 0))
        return sample


@job
class Simulate:
    """With its default settings, for as many changes as the input has."""
    input: object
    label = "simulate"

    def run(self):
        source = self.input.prepare()
        command = [WEIR, "simulate", *source.described, "--to=-", f"--changes={source.changes}"]
        sample = timed(command)
        equal(summary(sample.messages).committed_changes, source.changes)
        check_size(sample, piped(*command))
        return dataclasses.replace(sample, changes=source.changes)


@job
class ExitCalls:
    """Calls of the data capture exit and their commits, without the syncs."""
    input: object  # Only its count of changes matters.
    unit_size: int
    label = "exit"

    def run(self):
        changes = int(SETTINGS.changes * self.input.scale)
        spool, dbd = output_folder() / "spool", f"--dbd={EXAMPLES / 'rehosted.dbd'}"
        weir("spool", spool, dbd)
        sample = timed(["env", f"WEIR_SPOOL={spool}", HELPERS / "exit_calls", BUILD / "SQDICDCL.so",
                        changes, self.unit_size])
        weir("convert", dbd, "--to=/dev/null", spool).says(f"{changes:,} changes")
        return dataclasses.replace(sample, changes=changes)
