#!/usr/bin/python3
"""display --watch names the stage that limits the pipeline."""

import fcntl
import os
import pathlib
import re
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import custdb
from custdb import new
from imslog import SECOND, START, Log, frame
from server import CAB, Server, add, create
from simulation import simulate
from weirtest import TIMEOUT_SECONDS, WEIR, main, test, write


def watch_until(limit, *flags, showing=""):
    """Returns the first screen whose last line matches, of those that match `showing`."""
    deadline = time.monotonic() + 60
    screen = ""
    with subprocess.Popen([WEIR, "display", CAB, "--watch", *flags], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            for line in watcher.stdout:
                screen += line
                if re.fullmatch(f"Limit: {limit}\n", line) and re.search(showing, screen):
                    watcher.stdout.close()
                    watcher.wait(TIMEOUT_SECONDS)  # It ends when its reader does.
                    return screen
                if line.startswith("Limit: "):
                    assert time.monotonic() < deadline, f"the limit is never {limit}:\n{screen}"
                    screen = ""
        finally:
            watcher.kill()
    raise AssertionError(f"the display ended:\n{screen}")


@test
def max_rate():
    """an engine held by --max-rate is the limit, even if another is listed; paused, it still is"""
    simulate("--changes=20000", "--to=logs/")
    create("--size=256K")
    add("quick")
    add("slow", "--max-rate=1")  # So few syncs that even slow ones are not the limit.
    with Server() as server:
        screen = watch_until(r"engine slow, held by --max-rate \d+% of the time", "--engine=quick")
        assert "Engine quick" in screen and "Engine slow" not in screen, screen
        assert max(map(len, screen.splitlines())) <= 80, screen
        server.verb("pause", "--engine=slow")
        watch_until("engine slow, paused")


@test
def nobody_reads():
    """when the throttle holds capture for the only engine, offload is not blamed"""
    create("--size=64K")
    add("files")
    with Server() as server:
        server.verb("pause", "--engine=files")
        simulate("--changes=2000", "--to=logs/")
        watch_until("engine files, paused", showing=r"\[#{25}\|[#.]{14}\|\.{9}\]")


@test
def target():
    """an engine whose exit hangs waits for its target, and afterwards nothing is the limit"""
    write("hang", f"#!/bin/sh\nflock {pathlib.Path.cwd()}/gate true\n").chmod(0o755)
    simulate("--changes=5", "--to=logs/")
    create()
    add("files", "--pre-change-exit=./hang", "--change-sequence=1")
    with open("gate", "w", encoding="ascii") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        with Server():
            watch_until(r"engine files, waiting for its target \d+% of the time")
            gate.close()
            watch_until("none; waiting for logs")
    watch_until("the server is down")


@test
def logs():
    """a member that holds the merge back is the limit, and so is a gap"""
    first, second = Log("IMS1"), Log("IMS2", clock=START - SECOND)
    first.commit(new(1))
    second.checkpoint()
    write("one/a.log", first.bytes())
    write("two/a.log", frame(second.take()))
    create(sources={"IMS1": "one", "IMS2": "two"})
    add("files", described=custdb.described())
    with Server():
        watch_until("the merge, waiting for logs of IMS2")
        second.lsn += 10
        second.checkpoint()
        write("two/b.log", frame(second.take()))
        watch_until("a gap in the logs of IMS2")


main()
