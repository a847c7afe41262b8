#!/usr/bin/python3
"""The rules of docs/architecture.md by which nothing is lost or doubled, on hand-made logs."""

import os
import pathlib
import re
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import notedb
import server
from imslog import SECOND, START, Log, frame
from notedb import note
from server import CAB, Server, create, delivered, engine, receivers, run_until_idle, source
from weirtest import WEIR, equal, main, parse_lines, test, weir, write


def add(name="files", *flags):
    server.add(name, *flags, described=notedb.described())


def site(*flags, **sources):
    create(*flags, sources=sources)
    add()
    return Log()


def archive(log, name, folder="logs"):
    """Everything since the last time, as one more file."""
    return write(f"{folder}/{name}", frame(log.take()))


def notes(name="files"):
    return [change["after_image"]["text"] for change in parse_lines(delivered(name))]


def checkpoints():
    return sorted(pathlib.Path(f"{CAB}.state/engines").glob("files.*/checkpoint.*"))


def state_bytes():
    """The stored figures hold timings, so there a number counts as one byte."""
    return sum(len(re.sub(rb"\d[\d.e-]*", b"0", path.read_bytes())) if path.name == "figures.json"
               else path.stat().st_size
               for path in pathlib.Path(f"{CAB}.state").rglob("*") if path.is_file())


@test
def rule_1_positions_rise():
    """rule 1: positions rise over restarts, though the clock steps back and LSNs start again"""
    log = site()
    log.filler()
    log.clock += 60 * SECOND
    peak = log.commit(note("A"))
    archive(log, "1")
    log.clock -= 5 * SECOND
    log.filler(3)
    archive(log, "2")
    run_until_idle()
    os.remove("logs/1")
    log.commit(note("B"))
    log.close()
    archive(log, "3")
    run_until_idle()
    log.clock += SECOND
    log.cold_start()
    log.commit(note("C"))
    archive(log, "4")  # By its LSNs, 1 to 3, it could be the log before "2".
    run_until_idle()
    ordered = peak ^ 1 << 63
    equal([change["position"] for change in parse_lines(delivered("files"))],
          [f"{ordered:016X}-IMS1-{3:016X}-00000001", f"{ordered:016X}-IMS1-{8:016X}-00000001",
           f"{ordered + 1:016X}-IMS1-{3:016X}-00000001"])


@test
def rule_2_restart_points():
    """rule 2: a unit open across restarts is not lost, nor its SETS; one settled is no hole"""
    log = site()
    early = log.unit().call(note("EARLY"))
    archive(log, "1")
    long = log.unit()
    long.sets("SP01")
    archive(log, "2")
    early.call(note("EARLY2")).commit()
    long.call(note("UNDONE"))
    log.commit(note("SHORT"))
    archive(log, "3")
    run_until_idle().says("1 unit still open")
    equal(source()["releasable"], ["logs/1"])
    os.remove("logs/1")
    run_until_idle()
    long.rols("SP01")
    long.call(note("LONG")).commit()
    archive(log, "4")
    run_until_idle()
    equal(notes(), ["EARLY", "EARLY2", "SHORT", "LONG"])


@test
def rule_3_overlaps():
    """rule 3: a second copy of records doubles nothing, but an unseen record behind stops capture"""
    log = site()
    for text in "ABCD":
        log.commit(note(text))
    write("logs/olds", frame(log.records[:6]))
    with Server() as running:
        running.wait_for_changes("files", 3)
        write("logs/slds", frame(log.records[2:]))
        running.wait_for_changes("files", 4)
        stranger = Log(clock=START + 1000, lsn=3)
        stranger.commit(note("X"))
        archive(stranger, "stranger")
        running.wait(status=1)
    assert "stranger" in running.log, running.log
    equal(notes(), list("ABCD"))


@test
def rule_4_merge():
    """rule 4: a unit waits until every other member is strictly past it, and a late one stops all"""
    one = site(IMS1="logs", IMS2="logs2")
    two = Log("IMS2")
    two.clock = one.commit(note("A"))
    two.filler()
    archive(one, "1")
    archive(two, "1", "logs2")
    run_until_idle().says("holds the merge back")
    equal(notes(), [])
    two.commit(note("B"))
    archive(two, "2", "logs2")
    one.clock += 10 * SECOND
    one.commit(note("C"))
    archive(one, "2")
    with Server() as running:
        running.wait_for_changes("files", 2)
        running.verb("stop", "--source=IMS2")
        running.wait_for_changes("files", 3)
    two.commit(note("LATE"))
    archive(two, "3", "logs2")
    run_until_idle()
    weir("start", CAB, "--source=IMS2")
    run_until_idle(status=1).says("IMS2", "late unit")
    equal(notes(), ["A", "B", "C"])


@test
def stopped_source_is_still_read():
    """a source that is taken out of the merge while the server is down loses nothing that it has"""
    one = site(IMS1="logs", IMS2="logs2")
    two = Log("IMS2")
    two.commit(note("A"))
    one.clock += SECOND
    one.commit(note("B"))
    archive(one, "1")
    archive(two, "1", "logs2")
    weir("stop", CAB, "--source=IMS2")
    run_until_idle()
    equal(notes(), ["A", "B"])


@test
def rule_5_checkpoint_inside_a_unit():
    """rule 5: a unit larger than the logstream forces checkpoints, and resumes from inside it"""
    log = site("--size=64K")
    weir("modify", CAB, "--engine=files", "--max-rate=50")  # The whole would take two minutes.
    texts = [str(n) for n in range(6000)]
    log.commit(*map(note, texts))
    archive(log, "1")
    with Server() as running:
        running.wait_for_changes("files", 1)
    equal([path.suffix for path in receivers("files")], [".open"])
    equal(notes(), texts[:engine("files")["changes"]])
    assert len(notes()) < len(texts) and source()["releasable"] == []
    weir("modify", CAB, "--engine=files", "--max-rate=0")
    run_until_idle()
    equal((notes(), len(receivers("files"))), (texts, 1))


@test
def rule_6_order_of_syncs():
    """rule 6: the file and its name are synced, then the checkpoint, and only then is it renamed"""
    log = site()
    log.commit(note("A"))
    archive(log, "1")
    subprocess.run(["strace", "-f", "-y", "-otrace", "-etrace=pwrite64,fdatasync,fsync,rename", WEIR, "run",
                    "--until-idle", CAB], check=True, capture_output=True,
                   env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    calls = re.findall(r'(\w+)\((?:\d+<|")[^>"]*/(files\.0+1|checkpoint|files(?=>))',
                       pathlib.Path("trace").read_text())
    steps = " ".join(f"{call}:{path[:10]}" for call, path in calls)
    checkpoint = "pwrite64:checkpoint fdatasync:checkpoint"
    assert re.search(f"pwrite64:files.0000 fdatasync:files.0000 fsync:files ({checkpoint} )+"
                     "rename:files.0000 fsync:files", steps), steps


def crash_after(log, texts, name):
    """Kills the server once it has checkpointed these."""
    count = engine("files")["changes"] + len(texts)
    log.commit(*map(note, texts))
    archive(log, name)
    with Server() as running:
        running.wait_for_changes("files", count)
        running.kill()


@test
def rule_6_recovery():
    """rule 6: recovery cuts the file back, mends its last sector, and outlives a torn checkpoint"""
    log = site()
    texts = [str(n) for n in range(30)]
    crash_after(log, texts, "1")
    attached = receivers("files")[0]
    whole = attached.read_bytes()
    write(attached, whole[:len(whole) // 4096 * 4096] + b"\xff" * 9000)
    crash_after(log, ["LAST"], "2")
    equal(notes(), [*texts, "LAST"])

    newest = max(checkpoints(), key=lambda path: path.read_bytes()[36:44])
    write(newest, newest.read_bytes()[:100])
    equal(engine("files")["changes"], 30)
    run_until_idle()
    equal(notes(), [*texts, "LAST"])


@test
def damage_is_refused():
    """delivered data that has gone, or checkpoints that are both damaged, stop the engine"""
    log = site()
    crash_after(log, ["A", "B"], "1")
    attached = receivers("files")[0]
    whole = attached.read_bytes()
    write(attached, whole[:10])
    run_until_idle(status=1).says("byte 10", "had been delivered")
    os.remove(attached)
    run_until_idle(status=1).says(attached.name, "Put the file back")
    write(attached, whole)
    for path in checkpoints():
        write(path, b"\0" + path.read_bytes()[1:])
    run_until_idle(status=1).says("both copies of the checkpoint are damaged")
    equal(attached.read_bytes(), whole)


@test
def rule_8_releasable():
    """rule 8: a log is releasable only before every engine's restart point, and none may go sooner"""
    log = site()
    add("behind")
    for name in "1234":
        log.commit(note(name))
        archive(log, name)
        if name == "2":
            run_until_idle()
            weir("modify", CAB, "--engine=behind", "--to=/dev/null/nowhere/")
    run_until_idle(status=1)
    equal((notes(), source()["releasable"]), (list("1234"), ["logs/1"]))
    weir("remove", CAB, "--engine=behind")
    equal(source()["releasable"], ["logs/1", "logs/2", "logs/3"])
    add("new")
    equal(source()["releasable"], [])
    weir("remove", CAB, "--engine=new")

    log.commit(note("5"))
    archive(log, "lost").unlink()
    log.commit(note("6"))
    archive(log, "6")
    os.remove("logs/4")
    run_until_idle(status=1).says("LSN")
    equal(notes(), list("1234"))


@test
def quiet_source_and_flat_state():
    """a source with no changes still advances the checkpoint, and state does not grow with time"""
    log = site()
    log.commit(note("A"))
    sizes = []
    for round_ in range(3):
        with Server() as running:
            for n in range(5 if round_ else 110):  # The totals name the latest 100.
                log.filler(50)
                last = archive(log, f"{round_}{n:03}")
            running.wait_for(lambda: len(source()["releasable"]) == len(os.listdir("logs")) - 1,
                             "all but the last log to be releasable")
        for path in source()["releasable"]:
            os.remove(path)
        equal(os.listdir("logs"), [last.name])
        sizes.append(state_bytes())
    assert max(sizes) - sizes[0] < 200, sizes


@test
def cold_start():
    """a cold start waits for the old run's closing record or the operator, and drops its open units"""
    log = site()
    log.commit(note("A"))
    log.unit().call(note("DIED"))
    archive(log, "1")
    log.clock += 60 * SECOND
    log.cold_start()
    log.commit(note("B"))
    log.commit(note("C"))
    archive(log, "2")
    with Server() as running:
        assert "cold start" in running.wait_for(lambda: source()["awaited"], "the wait to show")
        running.wait_for_changes("files", 1)
        equal(notes(), ["A"])
        running.verb("stop", "--source=IMS1")
        running.verb("start", "--source=IMS1")
        running.wait_for_changes("files", 3)
    add("later")
    log.commit(note("D"))
    archive(log, "3")
    run_until_idle()
    equal((notes(), notes("later")), (list("ABCD"), list("ABCD")))


main()
