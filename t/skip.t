#!/usr/bin/python3
"""Holes that are permanent, and `weir skip`."""

import getpass
import os
import re
import shlex
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from imslog import ERROR_LOG, FIRST, LAST, Log, ebcdic, frame, insert
from server import CAB, Server, add, create, delivered, display, run_until_idle, source
from simulation import simulate
from weirtest import equal, main, parse_lines, test, weir, write

DBD = """\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=8
         FIELD NAME=(TEXT,SEQ,U),START=1,BYTES=8,TYPE=C
         DBDGEN
"""


def note(text):
    return insert("NOTES", "NOTE", ebcdic(text, 8), key=ebcdic(text, 8))


def add_notes(name):
    add(name, described=[f"--dbd={write('notes.dbd', DBD)}"])


def notes(name="files"):
    return [change["after_image"]["text"] for change in parse_lines(delivered(name))]


def start():
    create()
    add_notes("files")
    log = Log()
    log.cold_start()
    return log


def arrive(name, log):
    write(f"logs/{name}", frame(log.take()))


def command_in(text):
    return shlex.split(re.search(r"weir (skip .*)", text)[1])


def skip_as_told(text, why="agreed with the DBA"):
    return weir(*command_in(text), f"--why={why}", "--confirm")


def check_new_engine_agrees():
    add_notes("again")
    run_until_idle()
    equal(delivered("again"), delivered("files"))


@test
def error_log_unit():
    """an ERROR_LOG unit is shown, skipped only when confirmed, recorded, and never skipped twice"""
    log = start()
    log.commit(note("before"))
    bad = log.unit().call(note("bad1"))
    beside = log.unit().call(note("beside"))
    bad.piece(b"", FIRST | LAST | ERROR_LOG)
    bad.call(insert("OTHERDB", "THING", b"x")).commit()
    beside.commit()
    arrive("a", log)
    stop = run_until_idle(status=1).err
    token = bad.token.hex().upper()
    equal(command_in(stop), ["skip", os.path.abspath(CAB), "--source=IMS1", f"--unit={token}"])

    shown = weir(*command_in(stop)).out.decode()
    for fact in ("NOTES.NOTE: 1 change", "OTHERDB.THING: 1 change", "1 call that cannot be read"):
        assert fact in shown, shown
    weir(*command_in(stop), "--confirm", status=2).says("--why")
    run_until_idle(status=1)
    equal((notes(), display()["skips"]), (["before"], []))

    skip_as_told(stop, 'ticket "42"')
    run_until_idle()
    equal(notes(), ["before", "beside"])
    [record] = display()["skips"]
    equal((record["unit"], record["who"], record["why"]), (token, getpass.getuser(), 'ticket "42"'))
    assert 'ticket "42"' in weir("display", CAB).out.decode()

    # The same token, at the same LSNs, after a cold start.
    log.close()
    log.cold_start()
    log.commit(note("next"))
    log.unit(bad.token).call(note("same")).call(note("token")).call(note("and")).call(
        note("lsn")).call(note("too")).commit()
    arrive("b", log)
    run_until_idle()
    equal(notes(), ["before", "beside", "next", "same", "token", "and", "lsn", "too"])
    check_new_engine_agrees()


@test
def unreadable_call():
    """a unit with a record that cannot be read is skipped whole"""
    log = start()
    log.commit(note("before"))
    bad = log.unit()
    bad.piece(b"\xff" * 40, FIRST | LAST)
    bad.call(note("rest")).commit()
    log.commit(note("after"))
    arrive("a", log)
    skip_as_told(run_until_idle(status=1).err)
    run_until_idle()
    equal(notes(), ["before", "after"])


@test
def unit_that_never_ends():
    """skipping an open unit frees the logs, and none of it comes if it commits after all"""
    log = start()
    stuck = log.unit().call(note("stuck"))
    arrive("a", log)
    log.commit(note("one"))
    arrive("b", log)
    run_until_idle()
    equal(source()["releasable"], [])
    words = ["skip", CAB, "--source=IMS1", f"--unit={source()['oldest_open_token']}"]
    with Server():
        assert b"still open" in weir(*words).out
        weir(*words, "--why=hung", "--confirm", status=1).says("mounted")
    weir(*words, "--why=hung", "--confirm")
    run_until_idle()
    equal((source()["releasable"], source()["open_units"]), (["logs/a"], 0))

    stuck.call(note("more")).commit()
    log.unit(stuck.token).call(note("reused")).commit()
    arrive("c", log)
    run_until_idle().says(stuck.token.hex().upper(), "part of it was skipped")
    equal(notes(), ["one", "reused"])
    check_new_engine_agrees()


@test
def units_around_a_lost_log():
    """no unit that reaches into a lost log is delivered, even if the log turns up"""
    log = start()
    log.commit(note("before"))
    across, commits_in, aborts_in = (log.unit().call(note(n)) for n in ("across", "in1", "in2"))
    arrive("a", log)
    across.call(note("across2"))
    commits_in.commit()
    aborts_in.abort()
    begins_in, lasts = log.unit().call(note("begins")), log.unit().call(note("lasts"))
    log.commit(note("inside"))
    lost = frame(log.take())
    across.commit()
    begins_in.call(note("begins2")).commit()
    log.commit(note("after"))
    arrive("c", log)

    stop = run_until_idle(status=1).err
    equal(command_in(stop)[-1], "--lsn=7-13")
    weir("skip", CAB, "--source=IMS1", "--lsn=7-14", status=1).says("not the gap", "7 to 13")
    assert b"NOTES.NOTE: 3 changes" in skip_as_told(stop).out
    run_until_idle()
    equal(source()["releasable"], ["logs/a"])

    lasts.call(note("lasts2")).commit()
    log.commit(note("last"))
    arrive("d", log)
    with Server() as server:
        server.wait_for_changes("files", 3)
        write("logs/b", lost)
        log.commit(note("end"))
        arrive("e", log)
        server.wait_for_changes("files", 4)
    equal(notes(), ["before", "after", "last", "end"])
    check_new_engine_agrees()


@test
def same_gap_after_a_cold_start():
    """the same LSNs, lost again after a cold start, are a new hole"""
    log = start()
    for run in "12":
        log.commit(note("a" + run))
        arrive("a" + run, log)
        log.commit(note("b" + run))
        log.take()
        log.commit(note("c" + run))
        log.close()
        arrive("c" + run, log)
        stop = run_until_idle(status=1).err
        equal((command_in(stop)[-1], notes()[-1]), ("--lsn=4-5", "a" + run))
        skip_as_told(stop)
        run_until_idle()
        log.cold_start()
    equal(notes(), ["a1", "c1", "a2", "c2"])

    # Nor does a skip excuse a unit that lacks its beginning in a later run.
    headless = log.unit()
    headless.has_calls = True
    log.filler(10)
    headless.call(note("headless")).commit()
    arrive("z", log)
    run_until_idle(status=1).says("beginning is not in the logs")


@test
def lost_cold_start():
    """a lost log that held a cold start can be skipped"""
    log = start()
    log.filler(20)
    log.commit(note("before"))
    arrive("a", log)
    log.close()
    log.cold_start()
    log.commit(note("inside"))
    log.take()
    log.commit(note("after"))
    arrive("c", log)
    stop = run_until_idle(status=1).err
    equal(command_in(stop)[-1], "--lsn=24-3")
    skip_as_told(stop)
    run_until_idle()
    log.commit(note("last"))
    arrive("d", log)
    run_until_idle()
    equal(notes(), ["before", "after", "last"])
    check_new_engine_agrees()


@test
def log_deleted_too_early():
    """a log that was deleted while it was still needed can be skipped"""
    log = start()
    spanning = log.unit().call(note("span"))
    log.commit(note("before"))
    arrive("a", log)
    run_until_idle()
    os.remove("logs/a")
    spanning.call(note("span2")).commit()
    log.commit(note("after"))
    arrive("b", log)
    skip_as_told(run_until_idle(status=1).err)
    run_until_idle()
    equal(notes(), ["before", "after"])


@test
def hole_that_only_a_new_engine_meets():
    """an engine that catches up is led past a log that was lost after the others had read it"""
    log = start()
    for name in "abc":
        log.commit(note(name))
        arrive(name, log)
    run_until_idle()
    os.remove("logs/b")
    add_notes("new")
    skip_as_told(run_until_idle(status=1).err)
    log.commit(note("d"))
    arrive("d", log)
    run_until_idle()
    equal((notes(), notes("new")), (list("abcd"), list("acd")))


@test
def error_log_in_a_batch_job():
    """in a batch log, only the work between two checkpoints is skipped"""
    create("--batch")
    add_notes("files")
    log = Log()
    for text in ("first", "bad", "last"):
        log.unit().call(note(text), flags=ERROR_LOG * (text == "bad"))
        log.checkpoint()
    log.unit().end_job()
    arrive("job", log)
    assert b"NOTES.NOTE: 1 change" in skip_as_told(run_until_idle(status=1).err).out
    run_until_idle()
    equal(notes(), ["first", "last"])


@test
def nothing_to_skip():
    """a unit that is no hole, and a damaged or later record of skips, are refused"""
    log = start()
    sound = log.unit().call(note("sound"))
    sound.commit()
    arrive("a", log)
    words = ["skip", CAB, "--source=IMS1", "--why=none", "--confirm"]
    weir(*words, f"--unit={sound.token.hex()}", status=1).says("neither stops capture")
    weir(*words, "--unit=C9D4", status=2).says("32 hex digits")
    weir(*words, "--lsn=5", status=2).says("a range")
    write(f"{CAB}.state/skips.json", '{"version": 2}')
    run_until_idle(status=1).says("skips.json", "format 2")
    write(f"{CAB}.state/skips.json", '{"version": 1, "skips": [{')
    run_until_idle(status=1).says("skips.json", "damaged")


@test
def lost_log_of_a_group_with_a_kill():
    """with a member's log lost and the server killed, exactly the untouched units arrive"""
    simulate("--to=all/", "--members=2", "--changes=3000", "--regions=12", "--file-size=200K")
    members = model.members("all")
    whole = model.expected(members)
    lost = model.files(members["IMS1"])[2]
    records = list(model.log(lost))
    tokens = {change["uow"] for change in whole}
    touched = {t for t in tokens if bytes.fromhex(t) in lost.read_bytes()}
    first, last = (model.number(record[-8:]) for record in (records[0], records[-1]))
    for record in model.log(members["IMS1"]):
        if record[4:6] == b"\x99\x04" and model.number(record[-8:]) < first:
            touched |= {c["uow"] for c in whole if c["uow"] == record[8:24].hex().upper()
                        and int(c["position"].split("-")[2], 16) >= first}
    lost.unlink()

    create(sources=members)
    add("files", "--max-rate=3000")
    with Server() as server:
        awaited = server.wait_for(lambda: source()["awaited"], "the gap")
    equal(command_in(awaited)[-1], f"--lsn={first}-{last}")
    skip_as_told(awaited)
    with Server() as server:
        server.wait_for_changes("files", 1500)
        server.kill()
    weir("modify", CAB, "--engine=files", "--unset=max-rate")
    expected = [change for change in whole if change["uow"] not in touched]
    with Server() as server:
        for name in members:
            server.verb("stop", f"--source={name}")
        server.wait_for_changes("files", len(expected))
    equal(parse_lines(delivered("files")), expected)


main()
