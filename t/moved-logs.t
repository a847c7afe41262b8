#!/usr/bin/python3
"""A batch job's log is renamed at each moment at which the server opens a log, in turn."""

import itertools
import os
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import server
from custdb import described, ids, new
from imslog import SECOND, START, Log, frame
from weirtest import BUILD, TIMEOUT_SECONDS, equal, main, parse_lines, test, write


def write_job(names, first):
    """A file for each name. Each commits the next customer, at that second."""
    log = Log("JOB", START + first * SECOND)
    log.filler()
    for n, name in enumerate(names, first):
        log.clock = START + n * SECOND + SECOND // 2
        log.unit().call(new(n))
        log.checkpoint()
        if name == names[-1]:
            log.unit().end_job()
        write(f"logs/{name}", frame(log.take()))


def make_site(*flags):
    os.mkdir("site")
    os.chdir("site")
    server.create("--batch", *flags)
    server.add("out", described=described())
    write_job("a", 1)
    write_job("bcd", 2)


def sweep(name, engine="out"):
    """Each run is on a copy of the site. The last is the first that opens too few logs."""
    os.chdir("..")
    for number in itertools.count(1):
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree("site", "copy", ignore=shutil.ignore_patterns("control"))
        done = subprocess.run(
            [BUILD / "t/weir-faulty", "run", "--until-idle", "copy/" + server.CAB], check=False,
            env={**os.environ, "WEIR_JOURNAL": os.devnull, "WEIR_FAULT": f"move {number} 0 0",
                 "WEIR_MOVED": f"logs/{name}"}, capture_output=True, timeout=TIMEOUT_SECONDS)
        equal((done.returncode, ids(parse_lines(server.delivered(f"copy/{engine}")))),
              (0, [1, 2, 3, 4]), f"at open {number}, after {done.stderr.decode()}, the results")
        if os.path.exists(f"copy/logs/{name}"):
            assert number > len("abcd"), "the logs were never renamed"
            return


@test
def only_file():
    """a job whose one file has moved is read in the same run"""
    make_site()
    sweep("a")


@test
def first_file():
    """a job is not begun at its second file, nor is that taken for another job"""
    make_site()
    sweep("b")


@test
def filtered():
    """where gaps in the LSNs are expected, a file that has moved is still not leapt over"""
    make_site("--filtered")
    sweep("c")


@test
def later_engine():
    """an engine that catches up by itself does not do without a job that has moved"""
    make_site()
    server.run_until_idle()
    server.add("later", described=described())
    sweep("a", engine="later")


main()
