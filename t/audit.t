#!/usr/bin/python3
"""The auditor's totals, a source's age and an engine's lag, as `weir display` gives them."""

import collections
import os
import pathlib
import re
import shlex
import shutil
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from imslog import ERROR_LOG, FIRST, LAST, SECOND, Log, ebcdic, frame, insert
from server import CAB, Server, add, create, delivered, display, engine, run_until_idle, source
from simulation import simulate
from weirtest import EXAMPLES, equal, main, parse_lines, test, weir, write

ENDINGS = ("committed", "aborted", "skipped")
HANDLINGS = ("delivered", "filtered", "rejected", "undescribed")
DBD = """\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=2
         FIELD NAME=(TEXT,SEQ,U),START=1,BYTES=2,TYPE=C
         DBDGEN
"""
PICKY = """\
DESCRIPTION IMSDBD notes.dbd AS NOTES;
DESCRIPTION COBOL note.cpy AS NOTE FOR SEGMENT NOTE IN DATABASE NOTES;
DATASTORE cdc:///notes OF IMSCDC AS FEED DESCRIBED BY NOTE;
DATASTORE 'rejects.jsonl' OF JSON AS BAD DESCRIBED BY NOTE;
DATASTORE 'out/' OF JSON AS OUT DESCRIBED BY NOTE EXCEPTION BAD;
INVALID FEED.ALLNUM EXCEPTION;
PROCESS INTO OUT SELECT { IF KIND <> 'T' { REPLICATE(OUT) } } FROM FEED;
"""


def note(text="A1"):
    return insert("NOTES", "NOTE", ebcdic(text), key=ebcdic(text))


def add_notes():
    add("files", described=[f"--dbd={write('notes.dbd', DBD)}"])


def totals():
    return display()["totals"]


def picked(row, names):
    return [row[name] for name in names]


def check_sums(found):
    """Rows sum to the whole, and every engine has dealt with all that committed."""
    for rows in (found["files"], found["segments"]):
        equal([sum(row[name] for row in rows) for name in ENDINGS], picked(found, ENDINGS))
    for row in (found, *found["files"], *found["segments"]):
        for its in row["engines"].values():
            equal(sum(picked(its, HANDLINGS)), row["committed"] + its.get("loaded", 0))


def check_against_simulator(found, made, members):
    equal(picked(found, ENDINGS), [made.committed_changes, made.aborted_changes, 0])
    equal(picked(found["units"], ENDINGS), [made.committed_units, made.aborted_units, 0])
    units = list(model.merged_units(members))
    equal({row["segment"]: row["committed"] for row in found["segments"] if row["committed"]},
          collections.Counter(change.segment for unit in units for change in unit.changes))
    rows = {(row["source"], row["name"]): row for row in found["files"]}
    for name, folder in members.items():
        for path in model.files(folder):
            lsns = [model.number(record[-8:]) for record in model.records(path)]
            equal(picked(rows[name, path.name], ("first_lsn", "last_lsn", "committed")),
                  [lsns[0], lsns[-1], sum(len(u.changes) for u in units if u.position[1] == name
                                          and lsns[0] <= u.position[2] <= lsns[-1])])
    check_sums(found)


@test
def equal_the_simulators_through_kills():
    """killed again and again, a group's totals are the simulator's, by file and by segment type"""
    made = simulate("--to=all/", "--members=2", "--changes=4000", "--aborts=20", "--savepoints=20",
                    "--file-size=150K", "--clock=back")
    members = model.members("all")
    create("--size=64K", sources=members)
    add("slow", "--max-rate=5000")
    add("fast")
    equal(picked(totals(), ENDINGS), [0, 0, 0])
    for count in (500, 1500, 2500):
        with Server() as server:
            server.wait_for_changes("slow", count)
            server.kill()
        found = totals()
        assert all(its["delivered"] <= found["committed"] for its in found["engines"].values())
    add("added")
    with Server() as server:
        for name in members:
            server.verb("stop", f"--source={name}")
        for name in ("slow", "fast", "added"):
            server.wait_for(lambda: totals()["engines"][name]["delivered"] == 4000, name)
    check_against_simulator(totals(), made, members)
    assert "Totals: 4,000 changes committed" in weir("display", CAB).out.decode()


@test
def units_that_spill():
    """units that spill, abort and roll back are counted as the simulator counts them"""
    made = simulate("--to=logs/", "--changes=9000", "--unit-size=1000-2000", "--aborts=30",
                    "--savepoints=60", "--other=0", "--file-size=400K")
    create("--size=64K", "--memory=64K")
    add("files")
    run_until_idle()
    assert source()["spilled_bytes"] > 0 and made.aborted_units > 0
    check_against_simulator(totals(), made, {"IMS1": "logs"})


@test
def every_way_that_a_change_can_go():
    """each change is committed, aborted or skipped, and then delivered or accounted for"""
    log = Log()
    log.commit(note("A1"), note("T1"), note("T2"))
    log.unit().call(note()).call(note()).abort()
    spanning = log.unit().call(note("A2")).call(note("AX"))
    write("a", frame(log.take()))
    spanning.sets("S1")
    spanning.call(insert("OTHER", "THING", b"x"))
    spanning.rols("S1")
    spanning.call(insert("OTHER", "THING", b"y")).commit()
    bad = log.unit().call(note())
    bad.piece(b"", FIRST | LAST | ERROR_LOG)
    bad.commit()
    stuck = log.unit().call(note()).call(note())
    log.commit(note("A3"))
    write("b", frame(log.take()))

    create()
    write("notes.dbd", DBD)
    write("note.cpy", "       01 NOTE.\n          05 KIND PIC X.\n          05 DIGIT PIC 9.\n")
    add("picky", described=[f"--script={write('picky.sqd', PICKY)}"])
    for name in "ab":
        shutil.move(name, "logs")
    stop = run_until_idle(status=1).err
    weir(*shlex.split(re.search(r"weir (skip .*)", stop)[1]), "--why=test", "--confirm")
    run_until_idle()
    weir("skip", CAB, "--source=IMS1", f"--unit={stuck.token.hex()}", "--why=test", "--confirm")
    for _ in range(2):
        run_until_idle()
        found = totals()
        equal([[row["name"], *picked(row, ENDINGS), *picked(row["engines"]["picky"], HANDLINGS)]
               for row in found["files"]],
              [["a", 3, 2, 0, 1, 2, 0, 0], ["b", 4, 1, 3, 2, 0, 1, 1]])
        equal([picked(row, ("database", "segment", *ENDINGS)) for row in found["segments"]],
              [["NOTES", "NOTE", 6, 2, 3], ["OTHER", "THING", 1, 1, 0]])
        equal(picked(found["units"], ENDINGS), [3, 1, 2])
        check_sums(found)
    equal(len(parse_lines(delivered("picky"))), 3)


@test
def loaded_rows():
    """the rows of an initial load are counted apart from what the logs committed"""
    made = simulate("--to=logs/", "--unload=bank.unload", "--roots=20", "--changes=200")
    create()
    add("files", "--load=bank.unload", f"--from={made.from_time}")
    run_until_idle()
    found = totals()
    equal((found["committed"], found["engines"]["files"]["loaded"]),
          (200, len(list(model.unloaded("bank.unload")))))
    check_sums(found)


@test
def outlive_their_descriptions():
    """what an engine delivered stays counted when it no longer describes that database"""
    log = Log()
    log.commit(note(), note())
    create()
    add_notes()
    write("logs/a", frame(log.take()))
    run_until_idle()
    weir("modify", CAB, "--engine=files", f"--dbd={EXAMPLES / 'bank.dbd'}")
    log.commit(note())
    write("logs/b", frame(log.take()))
    run_until_idle()
    equal(picked(totals()["engines"]["files"], HANDLINGS), [2, 0, 0, 1])


@test
def with_retention_and_a_stopped_engine():
    """what is retained while the engine is stopped is counted once, and shows as lag"""
    create("--retpd=1")
    add_notes()
    log = Log(step=SECOND)
    log.commit(note())
    write("logs/a", frame(log.take()))
    with Server() as server:
        server.wait_for_changes("files", 1)
        server.verb("stop", "--engine=files")
        log.unit().call(note()).abort()
        log.commit(note(), note())
        write("logs/b", frame(log.take()))
        server.wait_for(lambda: totals()["committed"] == 3, "the count")
        server.kill()
    equal(engine("files")["lag_seconds"], 5)
    run_until_idle()
    equal(picked(totals(), ENDINGS), [3, 1, 0])
    check_sums(totals())


@test
def storage_is_bounded():
    """old files are folded into one remainder, and the checkpoint stops growing"""
    create()
    add_notes()
    log = Log()
    sizes = []
    for batch in range(3):
        for n in range(150):
            log.commit(note(), note())
            write(f"logs/{batch}{n:03}", frame(log.take()))
        run_until_idle()
        for path in source()["releasable"]:
            os.remove(path)
        sizes.append(max(p.stat().st_size
                         for p in pathlib.Path(f"{CAB}.state").glob("engines/*/checkpoint.*")))
    found = totals()
    remainder, *kept = found["files"]
    equal(picked(remainder, ("name", "files", "first_lsn", "committed")), [None, 350, 1, 700])
    equal([row["name"] for row in kept], [f"2{n:03}" for n in range(50, 150)])
    check_sums(found)
    assert sizes[2] <= sizes[0] + 100, sizes


def arrive(log, *texts, folder="logs"):
    for text in texts:
        log.commit(note(text))
    log.checkpoint()
    return write(f"{folder}/{log.lsn:04}.log", frame(log.take()))


@test
def after_a_kill():
    """a killed run does not show an earlier run's failure, nor its count of invalid fields"""
    create()
    write("note.cpy", "       01 N PIC 99.\n")
    add("files", "--strict", described=[f"--dbd={write('notes.dbd', DBD)}", "--copybook=NOTE=note.cpy"])
    arrive(Log(), "A!", "B!")
    run_until_idle(status=1)
    equal(engine("files")["state"], "failed")
    weir("modify", CAB, "--engine=files", "--unset=strict")
    with Server() as server:
        server.wait_for_changes("files", 2)
        server.kill()
    equal(picked(engine("files"), ("state", "error", "invalid_fields")), ["stopped", None, 2])


@test
def behind_the_others():
    """an engine that lacks what another has is behind, while it or the server is stopped"""
    create()
    add_notes()
    arrive(Log(step=SECOND), "A1", "A2")  # Two records each.
    run_until_idle()
    add("later", described=["--dbd=notes.dbd"])
    equal([picked(engine(name), ("behind", "lag_seconds")) for name in ("files", "later")],
          [[False, 0], [True, 2]])
    write("logs/ruined", bytes(range(256)))
    with Server() as server:
        server.wait_for(lambda: engine("later")["awaited"], "the wait for a log")
        equal(engine("later")["changes"], 0)
        server.verb("stop", "--engine=later")
        assert engine("later")["behind"]


@test
def logs_of_a_stopped_source():
    """a log that comes for a stopped source is shown; one from before the stop is not, nor a note"""
    create()
    add_notes()
    log = Log()
    os.utime(arrive(log, "A1"), (1, 1))
    with Server() as server:
        server.wait_for_changes("files", 1)
        server.verb("stop", "--source=IMS1")
        os.utime(write("logs/transfer.txt", "Nothing to send.\n"), (time.time() + 3600,) * 2)
        assert not source()["has_unread_logs"]
        os.utime(arrive(log), (time.time() + 3600,) * 2)
        assert source()["has_unread_logs"] and b"logs have come since" in server.verb("display").out
        server.verb("start", "--source=IMS1")
        assert not source()["has_unread_logs"]


@test
def age_and_lag():
    """a silent member shows by its age, and what the merge holds for it counts as lag"""
    busy, silent = Log("IMS1", step=SECOND), Log("IMS2", step=SECOND)
    busy.commit(note())
    silent.filler(3)
    busy.filler(60)
    busy.commit(note())
    create(sources={"IMS1": "one", "IMS2": "two"})
    add_notes()
    equal(source()["age_seconds"], None)
    write("one/a", busy.bytes())
    write("two/a", silent.bytes())
    with Server() as server:
        server.wait_for_changes("files", 1)
        equal(engine("files")["lag_seconds"], 62)
        server.kill()
    equal(engine("files")["lag_seconds"], 62)
    for name, newest in (("IMS1", 63), ("IMS2", 2)):
        before = time.time()
        age = float(source(name)["age_seconds"])
        assert before - 0.001 <= 1709294400 + newest + age <= time.time() + 0.001, age


main()
