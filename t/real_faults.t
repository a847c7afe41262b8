#!/usr/bin/python3
"""The binary under faults that the machine itself makes, since a simulation misses what it does
not model. Each time the output is whole, or the server stops and a restart gets there."""

import contextlib
import os
import pathlib
import resource
import shutil
import signal
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import (CAB, Server, add, converted, create, delivered, display, engine, receivers,
                    run_until_idle)
from simulation import BANK, simulate
from weirtest import BUILD, SANITIZED, WEIR, Skip, equal, main, test, wait_for, weir, write

CHANGES = 12000  # Several of the writer's buffers.
NOBODY = 65534
DAY = 86400


def site(*flags):
    simulate("--to=logs/", f"--changes={CHANGES}", "--other=0", "--file-size=1M")
    create("--size=1M")
    add("files", *flags)
    return converted()


def tool(*words):
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise Skip(f"{words[0]} does not work for this user: {run.stderr.splitlines()[0]}")


@contextlib.contextmanager
def mounted(folder, *how):
    os.makedirs(folder, exist_ok=True)
    tool("mount", *how, folder)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@test
def full_disk():
    """a full disk stops the engine with the cause, and it goes on once space is freed"""
    expected = site()
    with mounted("files", "-t", "tmpfs", "-o", "size=3m", "tmpfs"), Server() as server:
        server.wait_for(lambda: engine("files")["state"] == "failed", "the disk to fill")
        assert "No space left" in engine("files")["error"]["cause"]
        tool("mount", "-o", "remount,size=64m", "files")
        server.verb("start", "--engine=files")
        server.wait_for_changes("files", CHANGES)
        assert delivered("files") == expected


@test
def name_taken():
    """a file that takes the name of the one being written, as in a log rotation, is left alone"""
    simulate("--to=bank.log", "--changes=8000")
    log = pathlib.Path("bank.log").read_bytes()
    with subprocess.Popen([WEIR, "convert", *BANK, "--to=out.jsonl", "-"], stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE) as run:
        run.stdin.write(log[:100_000])
        run.stdin.flush()
        wait_for(lambda: os.path.exists("out.jsonl"), "the output")
        os.rename("out.jsonl", "out.jsonl.1")
        other = write("out.jsonl", "another's")
        assert b"out.jsonl: another file has taken its name" in run.communicate(log[100_000:])[1]
    equal((run.returncode, other.read_bytes()), (1, b"another's"))


@test
def file_size_limit():
    """a limit on file size stops the engine with the cause, and a run without it gets there"""
    expected = site()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_001,) * 2)
    server = Server("--until-idle", preexec_fn=limit)
    server.wait(status=1)
    assert "File too large" in server.log and "ulimit -f" in server.log
    run_until_idle()
    assert delivered("files") == expected


def at_rest(image):
    """The kernel may still be writing, and a copy made meanwhile is what no power cut leaves."""
    earlier = None
    while (contents := pathlib.Path(image).read_bytes()) != earlier:
        earlier = contents
    return contents


@test
def power_cut_on_ext4():
    """from copies of an ext4 image, taken while it is mounted and written, nothing is lost"""
    simulate("--to=logs/", f"--changes={CHANGES}", "--other=0")
    expected = converted()
    os.truncate(write("disk", ""), 40 << 20)
    tool("/sbin/mkfs.ext4", "-q", "disk")
    cab = "live/bank.cab"
    with mounted("live", "-o", "loop", "disk"):
        create("--size=256K", sources={"IMS1": os.path.abspath("logs")}, cab=cab)
        add("files", "--to=live/files/", "--change-size=1M", "--max-rate=10000", cab=cab)
        with Server(cab=cab) as server:
            durable = []
            for share in (0.1, 0.4, 0.7):
                server.wait_for_changes("files", CHANGES * share)
                durable.append(engine("files", cab)["changes"])
                server.process.send_signal(signal.SIGSTOP)
                write(f"copy{len(durable)}", at_rest("disk"))
                server.process.send_signal(signal.SIGCONT)
    for number, changes in enumerate(durable, 1):
        with mounted("live", "-o", "loop", f"copy{number}"):
            assert engine("files", cab)["changes"] >= changes
            weir("modify", cab, "--engine=files", "--max-rate=0")
            run_until_idle(cab=cab)
            assert delivered("live/files") == expected


@test
def unprivileged_user():
    """an ordinary user with little lockable memory runs the server"""
    if os.geteuid() != 0:
        raise Skip("only root can become another user")
    expected = site()
    shutil.copy(WEIR, "weir")
    subprocess.run(["chown", "-R", str(NOBODY), "."], check=True)
    subprocess.run(["./weir", "run", "--until-idle", CAB], user=NOBODY, group=NOBODY, extra_groups=[],
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 << 20,) * 2),
                   check=True, capture_output=True)
    assert delivered("files") == expected


@test
def io_uring_refused():
    """the server works where io_uring is refused"""
    expected = site()
    run = subprocess.run([BUILD / "t/bin/without", "io_uring", WEIR, "run", "--until-idle", CAB],
                         capture_output=True, check=False)
    if run.returncode == 77:
        raise Skip("no seccomp filter can be set here")
    equal(run.returncode, 0, run.stderr)
    assert delivered("files") == expected


@test
def stopped_and_continued():
    """SIGSTOP and SIGCONT, over and over, change nothing"""
    expected = site("--max-rate=40000")
    with Server() as server:
        def interrupt():
            for _ in range(50):
                server.process.send_signal(signal.SIGSTOP)
                os.sched_yield()
                server.process.send_signal(signal.SIGCONT)
            return engine("files")["changes"] == CHANGES
        server.wait_for(interrupt, "every change")
    assert delivered("files") == expected


@test
def source_truncated_or_replaced():
    """logs that are cut and copied again, or replaced, while they are read lose and double nothing"""
    expected = site("--max-rate=20000")
    weir("modify", CAB, "--size=64K")
    logs = {path: path.read_bytes() for path in model.files("logs")}
    with Server() as server:
        server.wait_for_changes("files", 1)
        for path, data in logs.items():
            os.truncate(path, len(data) // 3)
        for number, (path, data) in enumerate(logs.items()):
            if number % 2:
                write(path, data)
            else:
                write("logs/.arriving", data).rename(path)
        server.wait_for_changes("files", CHANGES)
    assert delivered("files") == expected
    equal({path: pathlib.Path(path).read_bytes() for path in logs}, logs)


class Clock:
    """The wall clock of one server. t/lib/jumping_clock.c reads it from a file's length."""

    def __init__(self):
        if SANITIZED:
            raise Skip("a sanitizer must be the first library")
        self.path = write("clock", "").resolve()
        self.jump_to(0)

    def jump_to(self, seconds_ahead):
        os.truncate(self.path, 1_000_000_000 + seconds_ahead)

    def server(self):
        return Server(env={**os.environ, "CLOCK_JUMP": str(self.path),
                           "LD_PRELOAD": str(BUILD / "t/jumping_clock.so")})


def detached(folder):
    return [path for path in receivers(folder) if path.suffix != ".open"]


@test
def jumping_clock():
    """a clock that jumps by years loses nothing, and changes one receiver for each jump forwards"""
    clock = Clock()
    expected = site("--max-rate=5000", "--change-time=1h")
    add("daily", "--max-rate=5000", f"--change-time={(time.localtime().tm_hour + 12) % 24}:00")
    jumps = [400 * DAY, -3000 * DAY, 0, -1, 3000 * DAY, -DAY]
    with clock.server() as server:
        for number, seconds in enumerate(jumps):
            server.wait_for_changes("files", 1 + CHANGES * number // len(jumps))
            clock.jump_to(seconds)
            figures = display()
            assert all(each["lag_seconds"] >= 0 for each in figures["engines"])
            assert figures["logstream"]["throttled_seconds"] >= 0
        for name in ("files", "daily"):
            server.wait_for_changes(name, CHANGES)
            assert len(detached(name)) <= 3, receivers(name)
    assert delivered("files") == delivered("daily") == expected


@test
def clock_set_back():
    """a receiver that was begun before the clock was set back a year is not kept for that year"""
    clock = Clock()
    clock.jump_to(365 * DAY)
    simulate("--to=logs/", "--changes=10")
    create()
    add("files", "--change-time=1h")
    with clock.server() as server:
        server.wait_for_changes("files", 10)
        server.kill()
    weir("modify", CAB, "--engine=files", "--change-time=1s")
    clock.jump_to(0)
    with clock.server() as server:
        server.wait_for(lambda: detached("files"), "a change of receiver")


@test
def clock_and_retention():
    """a jump past the days to keep deletes retained receivers, but none that an engine needs"""
    clock = Clock()
    simulate("--to=all/", "--changes=2000", "--file-size=100K")
    create("--retpd=7", "--size=64K", "--change-sequence=100", "--retry-after=10ms")
    add("fast")
    add("stopped")
    retained = pathlib.Path(f"{CAB}.state/receivers")
    with clock.server() as server:
        server.verb("stop", "--engine=stopped")
        for path in model.files("all"):
            shutil.copy(path, "logs")
        server.wait_for_changes("fast", 2000)
        clock.jump_to(8 * DAY)
        server.verb("change-receiver")
        equal(receivers(retained)[0].name, "logstream.0000000001.rcv")
        server.verb("start", "--engine=stopped")
        server.wait_for_changes("stopped", 2000)
        server.wait_for(lambda: len(receivers(retained)) <= 1, "the deletions")
    assert delivered("stopped") == converted()


main()
