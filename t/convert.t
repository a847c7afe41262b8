#!/usr/bin/python3
"""weir convert as a Unix program: its targets, pipes, terminals and statuses."""

import os
import pathlib
import pty
import re
import resource
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import delivered, receivers
from simulation import BANK, simulate
from weirtest import BUILD, TIMEOUT_SECONDS, WEIR, Skip, equal, main, parse_lines, test, weir, write


def script_with(process):
    """The flags' script for the bank, with another ending."""
    return weir("convert", *BANK, "--print-script").out.decode().split("PROCESS")[0] + process


def simulate_large():
    """Its output is several times the writer's buffers."""
    simulate("--to=bank.log", "--changes=20000", "--other=0")
    return weir("convert", *BANK, "bank.log").out


@test
def file_chain_and_pipe():
    """standard output, a file and a chain get the same bytes, and no receiver is overwritten"""
    expected = simulate_large()
    equal([c["seq"] for c in parse_lines(expected[:100000].rpartition(b"\n")[0])][:100],
          [c["seq"] for c in model.expected("bank.log")[:100]])
    write("out.jsonl", "x" * (len(expected) + 5000))
    weir("convert", *BANK, "bank.log", "--to", "out.jsonl").says("20,000 changes")
    assert pathlib.Path("out.jsonl").read_bytes() == expected
    weir("convert", *BANK, "bank.log", "--to=deep/chain/", "--change-size=3M")
    assert delivered("deep/chain") == expected
    equal([path.name for path in receivers("deep/chain")][:2],
          ["convert.0000000001.jsonl", "convert.0000000002.jsonl"])
    weir("convert", *BANK, "bank.log", "--to=deep/chain/", status=1).says("never overwrites")
    assert delivered("deep/chain") == expected


@test
def two_runs_in_one_folder():
    """a run neither removes another's attached receiver, nor overwrites one detached meanwhile"""
    simulate("--to=a.log", "--changes=20")
    write("busy/convert.0000000001.jsonl.open", "theirs")
    weir("convert", *BANK, "a.log", "--to=busy/", status=1).says("never overwrites")
    equal(delivered("busy"), b"theirs")

    latecomer = write("exit", '#!/bin/sh\nprintf theirs >"${2%.open}"\n')
    latecomer.chmod(0o755)
    weir("convert", *BANK, "a.log", "--to=out/", "--pre-change-exit=./exit", status=1).says("never overwrites")
    equal(receivers("out")[0].read_bytes(), b"theirs")


@test
def folder_that_cannot_be_synced():
    """a file may be named by its descriptor, or lie in a folder that may only be written to"""
    simulate("--to=bank.log", "--changes=20")
    expected = weir("convert", *BANK, "bank.log").out
    with open("out", "wb") as out:
        subprocess.run([WEIR, "convert", *BANK, "bank.log", "--to=/dev/fd/1"], stdout=out,
                       stderr=subprocess.DEVNULL, check=True)
    os.mkdir("drop", 0o300)
    weir("convert", *BANK, "bank.log", "--to=drop/out")
    os.chmod("drop", 0o700)
    equal([pathlib.Path(path).read_bytes() for path in ("out", "drop/out")], [expected] * 2)


@test
def without_io_uring():
    """where the kernel forbids io_uring, plain writes give the same file"""
    expected = simulate_large()
    run = subprocess.run([BUILD / "t/bin/without", "io_uring", WEIR, "convert", *BANK, "bank.log",
                          "--to=out.jsonl"], capture_output=True, check=False)
    if run.returncode == 77:
        raise Skip("no seccomp filter can be set here")
    equal(run.returncode, 0)
    assert pathlib.Path("out.jsonl").read_bytes() == expected


@test
def inputs_are_safe():
    """a target that is an input, or a mistyped input, destroys nothing"""
    simulate("--to=logs/")
    log = model.files("logs")[0]
    before = log.read_bytes()
    weir("convert", *BANK, log, f"--to={log}", status=1).says("one of the inputs")
    weir("convert", *BANK, "logs", f"--to={log}", status=1).says("one of the inputs")
    equal(log.read_bytes(), before)
    write("kept.jsonl", "yesterday")
    weir("convert", *BANK, "missing.log", "--to=kept.jsonl", status=1).says("missing.log")
    equal(pathlib.Path("kept.jsonl").read_text(), "yesterday")


@test
def write_errors():
    """a full device and a file size limit give status 1 and the cause"""
    simulate_large()
    weir("convert", *BANK, "bank.log", "--to=/dev/full", status=1).says("No space left")
    limited = subprocess.run(
        [WEIR, "convert", *BANK, "bank.log", "--to=out.jsonl"], capture_output=True, text=True,
        check=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000000,) * 2))
    assert limited.returncode == 1 and "File too large" in limited.stderr, limited


@test
def head_ends_it_quietly():
    """`| head -1` ends it at once and quietly, though its input has not ended"""
    simulate_large()
    with subprocess.Popen([WEIR, "convert", *BANK, "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as convert, \
            subprocess.Popen(["cat", "bank.log"], stdout=convert.stdin):
        equal(parse_lines(convert.stdout.readline())[0]["seq"], 1)
        convert.stdout.close()
        equal(convert.wait(TIMEOUT_SECONDS), 0)
        equal(convert.stderr.read(), b"")


@test
def progress_on_a_terminal():
    """a terminal shows progress on a long run, and a pipe gets only the summary"""
    simulate("--to=bank.log")
    ours, terminal = pty.openpty()
    with subprocess.Popen([WEIR, "convert", *BANK, "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=terminal) as convert:
        convert.stdin.write(pathlib.Path("bank.log").read_bytes())
        convert.stdin.flush()
        shown = b""
        while b"a second" not in shown:
            shown += os.read(ours, 1000)
    equal(convert.returncode, 0)
    assert re.fullmatch(r"weir: 1,000 changes \(.*\)\n", weir("convert", *BANK, "bank.log").err)


@test
def usage():
    """wrong usage gives status 2 and the nearest right word, and every command has help"""
    weir(status=2).says("weir --help")
    weir("convret", status=2).says("Did you mean 'weir convert'?")
    weir("convert", "--treads=2", status=2).says("Did you mean --threads?")
    weir("convert", *BANK, status=2).says("no input")
    weir("convert", *BANK, "--threads=0", "x", status=2).says("at least 1")
    weir("convert", *BANK, "--from", status=2).says("needs a value")
    commands = re.findall(r"^  ([a-z-]+)  ", weir("--help").out.decode(), re.MULTILINE)
    assert {"convert", "check", "simulate", "run", "display"} <= set(commands)
    for command in commands:
        assert weir(command, "--help").out.startswith(f"Usage: weir {command} ".encode())


@test
def lost_reader_is_a_fault():
    """a named pipe whose reader goes, or `| head` beside a second target, is no success"""
    def lose_reader(flags, reader):
        with subprocess.Popen([WEIR, "convert", *flags, "bank.log"], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as convert:
            with reader(convert) as stream:
                stream.read(1)
            assert b"Broken pipe" in convert.stderr.read()
        equal(convert.returncode, 1)

    simulate_large()
    os.mkfifo("pipe")
    lose_reader([*BANK, "--to=pipe"], lambda _: open("pipe", "rb"))
    write("two.sqd", script_with("DATASTORE all OF JSON AS B DESCRIBED BY DUMMY; PROCESS INTO TARGET, B "
                                 "SELECT { REPLICATE(TARGET) REPLICATE(B) } FROM SOURCE;"))
    lose_reader(["--script=two.sqd"], lambda convert: convert.stdout)


@test
def closed_descriptors():
    """with no standard descriptors, messages do not land in the output"""
    simulate("--to=bank.log", "--changes=200")
    write("talk.sqd", script_with("PROCESS INTO TARGET SELECT { OUTMSG(0, 'hello') "
                                  "REPLICATE(TARGET) } FROM SOURCE;"))
    for flags, status in ((["--to=out"], 0), ([], 1)):
        ended = subprocess.run([WEIR, "convert", "--script=talk.sqd", *flags, "bank.log"],
                               preexec_fn=lambda: os.closerange(0, 3), check=False)
        equal(ended.returncode, status)
    equal(parse_lines(pathlib.Path("out").read_bytes()), model.expected({"IMS": "bank.log"}))


@test
def decimal_time_is_no_store_clock():
    """a time of 16 decimal digits is refused, not read as a store clock decades ahead"""
    simulate("--to=bank.log", "--changes=10")
    for flag in ("--from=2026010509000000", "--until=1767603600000000"):
        weir("convert", *BANK, flag, "bank.log", status=2).says("cannot be", "2026-03-01T14:30:00Z")


@test
def zero_overrides_a_script():
    """--leap-seconds=0 and --clock-offset=+00:00 override a script, as other values do"""
    simulate("--to=bank.log", "--changes=10")
    script = weir("convert", *BANK, "--leap-seconds=27", "--clock-offset=+02:00", "--print-script")
    equal(weir("convert", "--script", write("local.sqd", script.out), "--leap-seconds=0",
               "--clock-offset=+00:00", "bank.log").changes, model.expected({"IMS": "bank.log"}))


@test
def one_file_for_two_targets():
    """two targets of a script cannot write one file under different names"""
    simulate("--to=bank.log", "--changes=10")
    os.symlink(".", "here")
    for other in ("./all", "here/all", os.path.abspath("all")):
        write("two.sqd", script_with(
            f"DATASTORE all OF JSON AS A DESCRIBED BY DUMMY; DATASTORE '{other}' OF JSON AS B DESCRIBED "
            "BY DUMMY; PROCESS INTO A, B SELECT { REPLICATE(A) REPLICATE(B) } FROM SOURCE;"))
        weir("convert", "--script=two.sqd", "bank.log", status=1).says("is already written by A")


main()
