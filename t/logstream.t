#!/usr/bin/python3
"""The throttle, offload, the zIIP pool and large units."""

import hashlib
import os
import pathlib
import resource
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from server import (CAB, Server, add, converted, create, delivered, display, engine, run_until_idle)
from simulation import simulate
from weirtest import EXAMPLES, SANITIZED, Skip, equal, main, test, weir, write

CHANGES = 30000  # About 5 MiB in the logstream.


def digest(data):
    return hashlib.sha256(data).hexdigest()


def simulate_backlog():
    simulate("--to=logs/", f"--changes={CHANGES}", "--other=0")
    return digest(converted())


def offloaded_files():
    return list(pathlib.Path(f"{CAB}.state/offload").iterdir())


def run_crawling_engine(*flags):
    """Returns the figures of a run in which most of the log was offloaded, for an engine that would
    have needed minutes. A second run delivers the rest."""
    expected = simulate_backlog()
    create("--size=2M")
    add("slow", "--max-rate=100")
    with Server(*flags) as server:
        server.wait_for(lambda: display()["logstream"]["offloaded_bytes"] > 3 << 20,
                        "most of the log to be offloaded")
    shown = display()
    weir("modify", CAB, "--engine=slow", "--max-rate=0")
    run_until_idle(*flags)
    equal(digest(delivered("slow")), expected)
    equal(offloaded_files(), [])
    return shown


def create_busy_and_paused():
    create("--size=256K")
    add("busy")
    add("paused")


def fall_behind(server):
    """Pauses that engine, and only then lets the log arrive."""
    server.verb("pause", "--engine=paused")
    return simulate_backlog()


@test
def throttled_by_default():
    """by default a slow engine holds capture: nothing is offloaded or passes the high mark"""
    expected = simulate_backlog()
    create("--size=2M")
    add("slow", f"--max-rate={CHANGES // (8 if SANITIZED else 1)}")
    run_until_idle()
    equal(digest(delivered("slow")), expected)
    shown = display()
    logstream = shown["logstream"]
    equal(logstream["offloaded_bytes"], 0)
    assert 70 < logstream["peak_percent"] <= 80 and logstream["throttled_seconds"] > 0, logstream
    assert logstream["recommended_size_bytes"] > 2 << 20
    equal(shown["cpu_seconds"]["ziip"], 0)


@test
def ptk_14_offloads():
    """with --ptk=14 nothing is throttled and blocks are offloaded"""
    shown = run_crawling_engine("--ptk=14")
    equal(shown["logstream"]["throttled_seconds"], 0)
    equal(shown["cpu_seconds"]["ziip"], 0)

    weir("remove", CAB, "--engine=slow")
    add("ample", f"--max-rate={CHANGES}")
    weir("modify", CAB, f"--size={shown['logstream']['recommended_size_bytes'] * 2}")
    run_until_idle("--ptk=14")
    equal(display()["logstream"]["offloaded_bytes"], 0)


@test
def ziip_pool():
    """with --ziip the offload's CPU time shows apart"""
    cpu = min(os.sched_getaffinity(0))
    shown = run_crawling_engine("--ptk=14", "--ziip", "--ziip-workers=3", f"--ziip-cpus={cpu}")
    assert shown["cpu_seconds"]["ziip"] > 0 and shown["cpu_seconds"]["general"] > 0, shown
    weir("run", "--ziip", "--ziip-cpus=3-1", CAB, status=2).says("--ziip-cpus takes a list")


@test
def paused_engine_is_offloaded():
    """no engine waits for a paused one, whose backlog is kept on disk until it has caught up"""
    create_busy_and_paused()
    with Server() as server:
        expected = fall_behind(server)
        server.wait_for_changes("busy", CHANGES)
        shown = display()
        assert shown["logstream"]["backlog_bytes"] > 1 << 20 and shown["logstream"]["peak_percent"] <= 80
        assert engine("paused")["changes"] == 0 and engine("paused")["lag_seconds"] > 1
        server.wait_for(lambda: subprocess.call(["zstd", "--test", "-qq", *offloaded_files()]) == 0,
                        "the backlog to be whole zstd frames")
        server.verb("resume", "--engine=paused")
        server.wait_for_changes("paused", CHANGES)
        server.wait_for(lambda: not offloaded_files(), "the backlog to be deleted")
    equal([digest(delivered(name)) for name in ("busy", "paused")], [expected] * 2)


@test
def crawling_engine_catches_up_later():
    """no engine waits for one with --max-rate=100, which catches up from the logs after a restart"""
    expected = simulate_backlog()
    create("--size=256K")
    add("fast")
    add("crawling", "--max-rate=100")
    with Server() as server:
        server.wait_for_changes("fast", CHANGES)
        assert engine("crawling")["changes"] < CHANGES // 2
    weir("modify", CAB, "--engine=crawling", "--max-rate=0")
    run_until_idle()
    equal([digest(delivered(name)) for name in ("fast", "crawling")], [expected] * 2)


@test
def damaged_backlog():
    """a flipped bit in an offloaded block stops the engine, and a restart reads the logs again"""
    create_busy_and_paused()
    with Server() as server:
        expected = fall_behind(server)
        server.wait_for_changes("busy", CHANGES)
        with open(min(offloaded_files()), "r+b") as file:
            flipped = os.pread(file.fileno(), 1, 100000)[0] ^ 1
            os.pwrite(file.fileno(), bytes([flipped]), 100000)
        server.verb("resume", "--engine=paused")
        server.wait_for(lambda: engine("paused")["state"] == "failed", "the engine to fail")
        assert "checksum" in engine("paused")["error"]["cause"]
        server.verb("stop")
        server.verb("start")
        server.wait_for_changes("paused", CHANGES)
    equal(digest(delivered("paused")), expected)


@test
def full_offload_disk():
    """when the offload disk is full, capture waits and says so, and goes on once there is room"""
    create_busy_and_paused()
    folder = pathlib.Path(f"{CAB}.state/offload")
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder],
                      capture_output=True, check=False).returncode != 0:
        raise Skip("this user cannot mount a small disk")
    try:
        with Server() as server:
            expected = fall_behind(server)
            problem = server.wait_for(lambda: display()["logstream"]["offload_error"], "a full disk")
            assert "No space left" in problem["cause"] and engine("busy")["changes"] < CHANGES
            subprocess.run(["mount", "-o", "remount,size=64m", folder], check=True)
            server.wait_for_changes("busy", CHANGES)
            server.verb("resume", "--engine=paused")
            server.wait_for_changes("paused", CHANGES)
    finally:
        subprocess.run(["umount", folder], check=True)
    equal([digest(delivered(name)) for name in ("busy", "paused")], [expected] * 2)


@test
def failing_offload_until_idle():
    """--until-idle ends with the cause, rather than wait for an offload that keeps failing"""
    expected = simulate_backlog()
    create("--size=64K")
    add("fails")
    other = (EXAMPLES / "bank.dbd").read_text().replace("NAME=BANKDB", "NAME=OTHERS", 1)
    add("quiet", described=[f"--dbd={write('other.dbd', other)}"])
    server = Server("--until-idle",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (32768, 32768)))
    server.wait(status=1)
    assert ".offload: could not write: File too large" in server.log, server.log
    run_until_idle()
    equal(digest(delivered("fails")), expected)


@test
def unit_larger_than_everything():
    """a unit many times the size of --memory and of the logstream flows through in one receiver"""
    simulate("--to=logs/", f"--changes={CHANGES}", f"--unit-size={CHANGES}", "--other=0",
             "--regions=1", "--aborts=50", "--savepoints=100")
    create("--size=256K", "--memory=256K")
    add("files", "--change-size=1M")
    run_until_idle("--ziip")
    assert display()["sources"][0]["spilled_bytes"] > 0 or display()["cpu_seconds"]["ziip"] > 0
    equal(len(os.listdir("files")), 1)
    equal(digest(delivered("files")), digest(converted("--memory=1G")))


main()
