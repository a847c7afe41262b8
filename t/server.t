#!/usr/bin/python3
"""The running server: its verbs, its sources, and several engines."""

import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import layouts
import model
from server import (CAB, Server, add, converted, create, delivered, display, engine, receivers,
                    run_until_idle, source)
from simulation import BANK, simulate, summary
from weirtest import WEIR, equal, main, parse_lines, test, wait_for, weir, write


def simulate_aside(*flags):
    """The files of a log that has not arrived yet."""
    simulate("--to=aside/", "--file-size=100K", *flags)
    return model.files("aside")


def arrive(*paths):
    for path in paths:
        shutil.copy(path, "logs")


@test
def follows_a_live_log():
    """the server follows logs that grow and roll over, and delivers what the model says"""
    create()
    add("files", "--change-size=200K")
    with Server() as server:
        written = subprocess.run([WEIR, "simulate", *BANK, "--to=logs/", "--rate=4000",
                                  "--changes=2000", "--file-size=300K"], capture_output=True,
                                 text=True, check=True)
        server.wait_for_changes("files", summary(written.stderr).committed_changes)
        server.wait_for(lambda: engine("files")["lag_seconds"] == 0, "the lag to end")
    expected = model.expected({"IMS1": "logs"})
    equal(parse_lines(delivered("files")), expected)
    equal(engine("files")["position"], expected[-1]["position"])


@test
def receivers_end_with_units():
    """each receiver but the last ends at the first unit end at or past the size"""
    simulate("--to=logs/", "--changes=600")
    create()
    add("files", "--change-size=20K")
    run_until_idle()
    files = receivers("files")
    equal([path.name for path in files], [f"files.{n + 1:010}.jsonl" for n in range(len(files))])
    for path, following in zip(files, files[1:]):
        lines = path.read_bytes().splitlines(keepends=True)
        last_unit = lines[-parse_lines(lines[-1])[0]["seq"]:]
        assert sum(map(len, lines)) - sum(map(len, last_unit)) < 20 << 10 <= sum(map(len, lines))
        equal(parse_lines(following.read_bytes())[0]["seq"], 1)
    equal(delivered("files"), converted())


@test
def half_copied_file_and_gap():
    """a file still being copied, and a gap, are waited for, and display says what is awaited"""
    first, second, *rest = simulate_aside("--changes=500")
    create()
    add("files")
    with Server() as server:
        write(f"logs/{first.name}", first.read_bytes()[:50001])
        server.wait_for_changes("files", 1)
        arrive(first, *rest)
        assert "LSN" in server.wait_for(lambda: (s := source())["awaited"] and "LSN" in s["awaited"]
                                        and s["awaited"], "the gap to show")
    run_until_idle(status=1).says("a gap remains")
    with Server() as server:
        arrive(second)
        server.wait_for_changes("files", 500)
    equal(delivered("files"), converted())


@test
def mount_and_verbs():
    """mount, start, pause, resume, change-receiver, stop and unmount return once in effect"""
    first, *rest = simulate_aside("--changes=500")
    create()
    add("files")
    arrive(first)
    weir("mount", CAB)
    try:
        equal(display()["state"], "stopped")
        weir("pause", CAB, status=1).says("capture is stopped", f"weir start {os.path.abspath(CAB)}")
        weir("start", CAB)
        equal(display()["state"], "started")
        wait_for(lambda: engine("files")["changes"], "the first changes")
        weir("pause", CAB)
        equal((display()["state"], engine("files")["state"]), ("paused", "paused"))
        weir("change-receiver", CAB)
        equal([path.name for path in receivers("files")], ["files.0000000001.jsonl"])
        held = engine("files")["changes"]
        arrive(*rest)
        equal(len(parse_lines(delivered("files"))), held)
        weir("resume", CAB)
        wait_for(lambda: engine("files")["changes"] == 500, "the rest")
        weir("stop", CAB)
        equal(display()["state"], "stopped")
        equal([path.suffix for path in receivers("files")], [".jsonl", ".jsonl"])
        weir("start", CAB)
    finally:
        weir("stop", CAB, "--unmount")
    equal(display()["state"], "down")
    weir("modify", CAB, "--size=1M")
    weir("stop", CAB, status=1).says("not mounted")
    equal(delivered("files"), converted())


@test
def failed_engine_stops_alone():
    """an engine that fails stops alone, says why, and goes on from its checkpoint once mended"""
    first, *rest = simulate_aside("--changes=500")
    create("--size=64K")
    add("good")
    add("bad")
    arrive(first)
    with Server() as server:
        server.wait_for_changes("bad", 1)
        server.verb("stop", "--engine=bad")
        equal(engine("bad")["state"], "stopped")
        os.rename("bad", "bad.kept")
        write("bad", "a file where the folder was")
        server.verb("start", "--engine=bad", status=1).says("bad/: could not create the folder")
        arrive(*rest)
        server.wait_for_changes("good", 500)
        equal(engine("bad")["state"], "failed")
        assert "could not create the folder" in weir("display", CAB).out.decode()
        os.remove("bad")
        os.rename("bad.kept", "bad")
        server.verb("start", "--engine=bad")
        server.wait_for_changes("bad", 500)
    equal(delivered("bad"), converted())
    equal(delivered("good"), converted())


@test
def strict_engine_resumes():
    """--until-idle gives status 1 for an engine at a bad value, which resumes there when mended"""
    simulate("--to=logs/", "--changes=500", "--invalid=1")
    create()
    add("files", "--strict")
    run_until_idle(status=1).says("engine files failed")
    equal(engine("files")["state"], "failed")
    assert converted().startswith(delivered("files")) and b'"invalid"' not in delivered("files")
    weir("modify", CAB, "--engine=files", "--unset=strict")
    run_until_idle()
    equal(delivered("files"), converted())
    equal(engine("files")["changes"], 500)


@test
def engines_added_later():
    """engines added later start from the oldest log or from --from, and catch up"""
    files = simulate_aside("--changes=900")
    create()
    add("first")
    arrive(*files[:-2])
    run_until_idle()
    everything = model.expected({"IMS1": "aside"})
    unit_start = next(i for i in range(300, 900) if everything[i]["seq"] == 1)
    add("oldest")
    add("later", f"--from={everything[unit_start - 1]['position']}")
    add("early", "--from=2001-01-01")
    arrive(*files[-2:])
    run_until_idle(status=1).says("engine early failed")
    equal(parse_lines(delivered("first")), everything)
    equal(parse_lines(delivered("oldest")), everything)
    equal(parse_lines(delivered("later")), everything[unit_start:])


@test
def only_engine_with_from_then_another():
    """what the first engine's --from passed over still reaches an engine added later"""
    files = simulate_aside("--changes=900")
    everything = model.expected({"IMS1": "aside"})
    unit_start = next(i for i in range(850, 900) if everything[i]["seq"] == 1)
    create("--size=64K")
    add("recent", f"--from={everything[unit_start - 1]['position']}")
    arrive(*files[:2])
    run_until_idle()
    add("all")
    arrive(*files[2:])
    run_until_idle()
    equal(parse_lines(delivered("all")), everything)
    equal(parse_lines(delivered("recent")), everything[unit_start:])


@test
def initial_load():
    """--load delivers the unload and then the changes after it, to that engine alone"""
    simulated = simulate("--to=logs/", "--changes=300", "--unload=bank.unload")
    create()
    add("loaded", "--load=bank.unload", f"--from={simulated.from_time}")
    add("plain")
    run_until_idle()
    changes = parse_lines(delivered("loaded"))
    rows = [model.describe(row, layouts.BANK) for row in model.unloaded("bank.unload")]
    equal([c["after_image"] for c in changes[:len(rows)]], [row["after_image"] for row in rows])
    equal(changes[len(rows):], model.expected({"IMS1": "logs"}))
    equal(parse_lines(delivered("plain")), changes[len(rows):])
    equal([c["position"] for c in changes], sorted({c["position"] for c in changes}))
    os.remove("bank.unload")
    run_until_idle()
    equal(parse_lines(delivered("loaded")), changes)

    add("wrong", f"--load={model.files('logs')[0]}", f"--from={simulated.from_time}")
    run_until_idle(status=1).says("not an unload")


@test
def member_holds_the_merge():
    """display names the member that holds the merge back, and stop --source lets the rest go"""
    simulate("--to=logs/", "--changes=100")
    create(sources={"IMS1": "logs", "IMS2": "quiet"})
    add("files")
    run_until_idle().says("IMS2", "holds the merge back", "the merge still holds")
    with Server() as server:
        server.wait_for(lambda: source("IMS2")["holds_merge"], "the merge to be held")
        equal(engine("files")["changes"], 0)
        server.verb("stop", "--source=IMS2")
        server.wait_for_changes("files", 100)
    assert source("IMS2")["stopped"]
    weir("start", CAB, "--source=IMS2")
    assert not source("IMS2")["stopped"]
    equal(delivered("files"), converted())


@test
def max_rate():
    """--max-rate holds an engine to so many changes a second"""
    simulate("--to=logs/", "--changes=600")
    create()
    add("files", "--max-rate=1000")
    start = time.monotonic()
    run_until_idle()
    assert time.monotonic() - start >= 0.45
    equal(delivered("files"), converted())


@test
def parms_member():
    """run --parms takes an SQDPARMS member, with its comments and sequence numbers"""
    simulate("--to=logs/", "--changes=20")
    create(cab="IMSCDC.cab")
    add("files", cab="IMSCDC.cab")
    write("parms", "//* THE CAPTURE\r\n" + "--ziip --ptk=14".ljust(72) + "00000100\r\nIMSCDC.cab\r\n")
    weir("run", "--parms=parms", "--until-idle")
    equal(delivered("files"), converted())
    write("parms", "--ZIIP IMSCDC.cab\n")
    weir("run", "--parms=parms", status=2).says("parms", "Did you mean --ziip?")


@test
def unruly_clients():
    """clients that hang or send rubbish do not keep the server from answering"""
    create()
    add("files")
    with Server():
        clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
        for client in clients:
            client.connect(f"{CAB}.state/control")
        for client, rubbish in zip(clients[-3:], (b"\xff" * 5000, b"[]", b'{"verb":"dance"}')):
            client.send(rubbish)
            assert b"does not understand" in client.recv(4096)
        equal(display()["state"], "started")


@test
def watch():
    """display --watch keeps showing the sources, the logstream's gauge and the engines"""
    simulate("--to=logs/", "--changes=20")
    create()
    add("files")
    with Server() as server:
        server.wait_for_changes("files", 20)
        with subprocess.Popen([WEIR, "display", CAB, "--watch"], stdout=subprocess.PIPE) as watcher:
            seen = ""
            while seen.count("Engine files: running, 20 changes") < 2:
                seen += watcher.stdout.readline().decode()
                assert watcher.poll() is None
            watcher.terminate()
    assert "Source IMS1" in seen and "Logstream of 256.0 MiB" in seen and "|" in seen


@test
def systemd_notification():
    """under systemd the server says when it is ready, feeds the watchdog, and marks priorities"""
    create()
    add("files")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(60)
        journal = os.stat(write("server.log", ""))
        environment = {**os.environ, "NOTIFY_SOCKET": str(pathlib.Path("notify").resolve()),
                       "WATCHDOG_USEC": "200000",
                       "JOURNAL_STREAM": f"{journal.st_dev}:{journal.st_ino}"}
        server, heard = Server(env=environment), []
        try:
            while heard.count(b"WATCHDOG=1") < 3:
                heard.append(manager.recv(100))
        finally:
            manager.close()  # A queue that nobody reads would fill, and hold the server up.
            server.stop()
    assert b"READY=1" in heard
    assert server.log.startswith("<6>started")


@test
def hangup():
    """a hangup stops the server cleanly, but not under nohup"""
    create()
    add("files")
    with Server(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as server:
        server.process.send_signal(signal.SIGHUP)
        server.wait()
    with Server(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as server:
        server.process.send_signal(signal.SIGHUP)
        simulate("--to=aside.log", "--changes=50")
        os.rename("aside.log", "logs/a.log")
        server.wait_for_changes("files", 50)


main()
