#!/usr/bin/python3
"""run --standby, and weir switch."""

import fcntl
import os
import pathlib
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from server import CAB, Server, add, converted, create, delivered, display, engine, receivers
from simulation import simulate
from weirtest import WEIR, equal, main, test, weir, write

CHANGES = 6000


def make_site(*flags, changes=CHANGES):
    simulate(f"--changes={changes}", "--to=logs/")
    create("--size=1M")
    add("files", *flags)


def program(name, script):
    write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return f"./{name}"


def standing_by(active, count=1):
    standby = Server("--standby")
    active.wait_for(lambda: display()["standbys"] == count, "the standby to be shown")
    return standby


@test
def takeovers():
    """standbys take over in turn, after a switch and after kill -9, and the output is unchanged"""
    make_site("--max-rate=4000", "--post-change-exit=" + program("note", 'echo "$3" >>reasons'))
    with Server() as first, standing_by(first) as second:
        first.wait_for_changes("files", 500)
        assert b"1 server standing by" in weir("display", CAB).out
        first.verb("switch")
        equal(display()["state"], "started")
        first.wait()
        equal(pathlib.Path("reasons").read_text(), "switch\n")
        weir("modify", CAB, "--size=2M", status=1).says("the cab is mounted")

        with standing_by(second) as third:
            second.wait_for_changes("files", min(engine("files")["changes"] + 1, CHANGES))
            assert second.kill()
            third.wait_for(lambda: display()["state"] == "started", "the takeover")
            third.wait_for_changes("files", CHANGES)
    equal(delivered("files"), converted())


@test
def switch_alone():
    """without a standby, switch changes the receivers and the server goes on"""
    make_site("--pre-change-exit=" + program("note", 'echo "$1 $3" >>reasons'), changes=100)
    with Server() as server:
        with standing_by(server):
            pass  # SIGTERM ends it alone, with status 0.
        server.wait_for(lambda: display()["standbys"] == 0, "the standby to be gone")
        server.wait_for_changes("files", 100)
        server.verb("switch")
        equal([path.name for path in receivers("files")], ["files.0000000001.jsonl"])
        equal(pathlib.Path("reasons").read_text(), "C1 switch\n")
        equal(display()["state"], "started")


@test
def unmount_ends_both():
    """a clean unmount ends the standbys too, and the cab can be edited at once"""
    make_site(changes=100)
    with Server("--standby") as active, standing_by(active) as one, standing_by(active, 2) as two:
        active.verb("unmount")
        weir("modify", CAB, "--size=2M")
        for server in (active, one, two):
            server.wait()
    equal((display()["state"], display()["standbys"]), ("down", 0))


@test
def standby_dies_in_a_switch():
    """a server goes on if its standby ends in the middle of a switch"""
    end = program("end", f"""kill $(cat pid)
        while "{WEIR}" display {CAB} --json | grep -q '"standbys":1'; do sleep 0.01; done""")
    make_site(f"--post-change-exit={end}", changes=100)
    with Server() as active, standing_by(active) as standby:
        write("pid", str(standby.process.pid))
        active.wait_for_changes("files", 100)
        active.verb("switch")
        standby.wait()
        assert "this server goes on" in active.log
        equal(display()["state"], "started")


@test
def stop_in_a_switch():
    """a stop calls off a switch that is under way"""
    wait = program("wait", "touch waiting; until test -e go; do sleep 0.01; done")
    make_site(f"--post-change-exit={wait}", changes=100)
    with Server() as active, standing_by(active):
        active.wait_for_changes("files", 100)
        verbs = [subprocess.Popen([WEIR, "switch", CAB])]
        active.wait_for(pathlib.Path("waiting").exists, "the exit")
        verbs.append(subprocess.Popen([WEIR, "stop", CAB]))
        active.wait_for(lambda: "called off" in active.log, "the stop")
        write("go", "")
        equal([verb.wait() for verb in verbs], [0, 0])
        equal((display()["state"], display()["standbys"]), ("stopped", 1))


@test
def exit_outlives_server():
    """an exit that outlives a killed server does not keep the standby out"""
    linger = program("linger", "test -e pid || { echo $$ >new; mv new pid; exec sleep 600; }")
    make_site("--change-size=10K", f"--post-change-exit={linger}", changes=100)
    with Server() as active, standing_by(active) as standby:
        active.wait_for(pathlib.Path("pid").exists, "the exit")
        try:
            active.kill()
            standby.wait_for_changes("files", 100)
        finally:
            os.kill(int(pathlib.Path("pid").read_text()), signal.SIGKILL)
    equal(delivered("files"), converted())


@test
def writes_in_flight():
    """a file that has had writes queued is locked, and is not resumed while that lock lasts"""
    def is_locked():
        with open(attached, "r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return True
        return False

    make_site(changes=2 * CHANGES)
    with Server() as server:
        server.wait_for_changes("files", 2 * CHANGES)
        [attached] = receivers("files")
        assert is_locked()
        server.kill()
    with open(attached, "ab", buffering=0) as straggler:
        fcntl.lockf(straggler, fcntl.LOCK_EX)
        with Server() as server:
            for _ in range(10):
                equal(engine("files")["state"], "starting")
            straggler.write(b"a write that lands late")
            straggler.close()
            server.wait_for(lambda: engine("files")["state"] == "running", "the engine")
    equal(delivered("files"), converted())


main()
