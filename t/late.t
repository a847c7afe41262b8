#!/usr/bin/python3
"""Logs that come late are named, never dropped, and delivered once when they are accepted."""

import errno
import os
import pathlib
import random
import re
import shlex
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import containers
import server
from custdb import DBD, SEGMENTS, customer, described, gives, ids, new, stops
from imslog import ERROR_LOG, MICROSECOND, SECOND, Log, at, ebcdic, frame, iso, stck, unload
from kafka import Cluster
from spooling import make_spool, shop
from weirtest import BUILD, SEED, TIMEOUT_SECONDS, equal, main, parse_lines, test, weir, write


def online(log, *seconds):
    """Commits a customer at each second, who has that number."""
    for second in seconds:
        log.clock = at(second)
        log.commit(new(second))
        log.filler()
    return frame(log.take())


def job(*seconds, ends=True, lsn=1):
    """The records of a batch job that takes a checkpoint at each second, likewise."""
    log = Log("JOB", at(seconds[0]) - SECOND // 2, lsn)
    log.filler()
    for second in seconds:
        log.clock = at(second)
        log.unit().call(new(second))
        log.checkpoint()
    if ends:
        log.unit().end_job()
    return log.records


def setup(*flags, batch=True):
    server.create(*flags)
    if batch:
        os.mkdir("batch")
        weir("modify", server.CAB, "--source=JOBS=batch", "--batch")
    server.add("out", described=described())


def changes(engine="out"):
    found = parse_lines(server.delivered(engine))
    positions = [change["position"] for change in found]
    equal(positions, sorted(set(positions)), "positions")
    return found


def delivered(engine="out"):
    """The customers, with those that are marked late as negative numbers."""
    found = changes(engine)
    return [-n if change.get("late") else n for n, change in zip(ids(found), found)]


def releasable(source):
    return sorted(pathlib.Path(path).name for path in server.source(source)["releasable"])


def obey(message):
    """Runs the command that a message gives."""
    weir(*shlex.split(message[message.rindex("weir modify"):].splitlines()[0])[1:])


@test
def filtered():
    """a file between those of a filtered source stops capture, after any restart and deletion"""
    setup("--filtered", batch=False)
    log = Log()
    a, b, c, d = (online(log, n) for n in (1, 2, 3, 4))
    for name, data in ("a", a), ("c", c), ("d", d):
        write(f"logs/{name}", data)
    server.run_until_idle()
    write("logs/copy", c)
    server.run_until_idle()
    equal(releasable("IMS1"), ["a", "c", "copy"])
    for name in "a", "c", "copy":
        os.remove(f"logs/{name}")

    for data in b, a + b, a + b + c:
        write("logs/b", data)
        equal(releasable("IMS1"), [])
        server.run_until_idle(status=1).says("logs/b", "LSN 4", "never seen")
    os.remove("logs/b")
    with server.Server() as running:
        write("logs/e", online(log, 5))
        running.wait_for_changes("out", 4)
        write("logs/b", b)
        running.wait(status=1)
    assert "never seen" in running.log

    os.renames("logs/b", "missed/b")
    obey(running.log.replace("NAME=FOLDER", "MISSED=missed"))
    server.run_until_idle()
    equal(delivered(), [1, 3, 4, 5, -2])


@test
def behind_an_open_unit():
    """it does so too where an open unit makes a restart read that stretch again"""
    setup("--filtered", batch=False)
    log = Log()
    log.unit().call(new(9))
    write("logs/a", online(log, 1))
    missed = online(log, 2)
    write("logs/c", online(log, 3))
    server.run_until_idle()
    write("logs/b", missed)
    server.run_until_idle(status=1).says("logs/b", "never seen")


@test
def whole_run():
    """a whole run between two cold starts that comes while the server is down stops capture"""
    setup(batch=False)
    runs = []
    for second in 1, 2, 3:
        log = Log(clock=at(second) - MICROSECOND)
        log.cold_start()
        data = online(log, second)
        log.close()
        runs.append(data + log.bytes())
    write("logs/a", runs[0])
    write("logs/c", runs[2])
    server.run_until_idle()
    write("logs/b", runs[1])
    equal(releasable("IMS1"), ["a"])
    server.run_until_idle(status=1).says("logs/b", "never seen")


@test
def overlapping_jobs():
    """jobs that overlap in time are merged by their commits, whatever their files and LSNs"""
    long, short, other = job(1, 4, 7, 9), job(2, 5, lsn=4), job(3, 6, 8)
    files = [long[:4], long[4:], short, other[:2], other[2:], other[1:5]]
    found = gives(list(range(1, 10)), "--batch", *map(frame, reversed(files))).changes
    assert not any("late" in change for change in found)
    stops([1], "--batch", frame(long[:4]), frame(long[5:])).says("LSNs 5 to 5")
    stops([], "--batch", frame(job(1)), frame([job(0)[0], *job(1)[1:]])).says("same clock and LSN")


@test
def job_appended():
    """a shorter job that is appended to a log which was read to its end is delivered too"""
    setup()
    log = Log()
    write("logs/a", online(log, 20))
    write("batch/jobs", frame(job(1, 2, 3)))
    server.run_until_idle()
    write("batch/jobs", frame(job(1, 2, 3) + job(25)))
    equal(releasable("JOBS"), [])
    write("logs/b", online(log, 30))
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 20, 25, 30])


@test
def late_jobs_in_one_log():
    """every job in a late log is marked, though it follows another there and has a third's LSNs"""
    setup()
    write("logs/a", online(Log(), 30))
    write("batch/a", frame(job(1)))
    write("batch/b", frame(job(20)))
    server.run_until_idle()
    write("batch/a", frame(job(1) + job(3)))
    write("batch/c", frame(job(5) + job(7)))
    write("batch/d", frame(job(9)))
    obey(server.run_until_idle(status=1).err)
    server.run_until_idle()
    equal(delivered(), [1, 20, 30, -3, -5, -7, -9])


@test
def any_order():
    """jobs may arrive in any order before the online log of their time, and none is waited for"""
    setup()
    log = Log()
    with server.Server() as running:
        write("logs/a", online(log, 1))
        running.wait_for_changes("out", 1)
        for name, seconds in ("c", (7, 9)), ("b", (4, 8)), ("a", (3, 6)):
            write(f"batch/{name}", frame(job(*seconds)))
            server.display()
        write("logs/b", online(log, 2, 5))
        running.wait_for_changes("out", 5)
        running.kill()
    equal(releasable("JOBS"), [])
    server.run_until_idle().says("IMS1", "holds the merge back")
    write("logs/c", online(log, 10))
    server.run_until_idle()
    equal(delivered(), list(range(1, 11)))
    equal(releasable("JOBS"), ["a", "b", "c"])


@test
def idle_spool():
    """a job is not held back by a spool in which nothing happens"""
    make_spool(shop(), folder="logs")
    setup()
    log = Log("JOB", stck("2040-01-01T00:00:00"))
    for n in range(5):
        log.unit().call(new(n))
        log.checkpoint()
    log.unit().end_job()
    write("batch/a", log.bytes())
    server.run_until_idle()
    equal(delivered(), list(range(5)))


@test
def unfinished_job():
    """a job's log that has no end holds the merge, until the rest comes or the operator says so"""
    setup()
    copied, failed = job(2, 4), job(6, 8, ends=False)
    write("logs/a", online(Log(), 1, 3, 5, 7, 9))
    write("batch/a", frame(copied[:4]))
    write("batch/b", frame(failed[:4]))
    with server.Server() as running:
        running.wait_for(lambda: "a: the job's log has no end" in str(server.source("JOBS")), "a")
        running.wait_for_changes("out", 3)
        write("batch/a2", frame(copied[4:]))
        running.wait_for_changes("out", 7)
        running.wait_for(lambda: server.source("JOBS")["holds_merge"], "b to hold the merge")
        running.verb("stop", "--source=JOBS")
        running.verb("start", "--source=JOBS")
        running.wait_for_changes("out", 8)
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 4, 5, 6, 7, 9])

    write("batch/b", frame(job(6, 8)))
    equal(releasable("JOBS"), ["a", "a2"])
    obey(server.run_until_idle(status=1).says("batch/b", "late").err)
    server.run_until_idle()
    server.add("later", described=described())
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 4, 5, 6, 7, 9, -8])
    equal(changes("later"), changes())


@test
def second_part_first():
    """a part of a job that starts inside a unit waits for the part before it"""
    setup()
    log = Log("JOB", at(2))
    log.unit().call(new(2)).call(new(3)).end_job()
    write("logs/a", online(Log(), 1, 4))
    write("batch/b", frame(log.records[1:]))
    server.run_until_idle(status=1).says("before LSN 2")
    write("batch/a", frame(log.records[:1]))
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 4])


@test
def an_hour_late():
    """a batch log that is an hour late stops capture, and once accepted arrives once, marked"""
    setup()
    server.add("avro", "--format=avro", described=described())
    server.add("debezium", "--format=debezium", described=described())
    log = Log()
    write("batch/first", frame(job(5)))
    write("batch/third", frame(job(3000)))
    with server.Server() as running:
        write("logs/a", online(log, 1) + online(log, 3700)[:-len(job(1)[0])])
        log.lsn -= 1  # The online log ends with its commit.
        running.wait_for_changes("out", 4)
    equal(releasable("JOBS"), ["first", "third"])
    os.remove("batch/first")

    write("batch/second", frame(job(100, 101, 3701)))
    equal(releasable("JOBS"), ["third"])
    for _ in range(2):
        stop = server.run_until_idle(status=1).says("batch/second", "late", iso(at(100))[:19])
    obey(stop.err)
    with server.Server() as running:
        running.wait_for_changes("out", 6)
        running.kill()
    weir("modify", server.CAB, "--source=JOBS", "--unset=accept-late")
    write("logs/b", online(log, 3702))
    write("batch/first", frame(job(5)))
    server.add("later", described=described())
    server.add("loaded", f"--from={iso(at(100) + SECOND // 2)}", described=described())
    server.add("resumed", f"--from={changes()[4]['position']}", described=described())
    server.run_until_idle()

    expected = [1, 5, 3000, 3700, -100, -101, 3701, 3702]
    equal(delivered(), expected)
    equal(changes()[4]["timestamp"], iso(at(100)))
    equal(changes("later"), changes())
    equal(delivered("loaded"), [3000, 3700, -101, 3701, 3702])
    equal(changes("resumed"), changes()[5:])
    marks = [True if n < 0 else None for n in expected]
    events = parse_lines(server.delivered("debezium"))
    equal([event["source"].get("late") for event in events], marks)
    equal([record["late"] for path in server.receivers("avro") for record in containers.read(path)],
          marks)


@test
def taken_away():
    """a late log that is taken away lets capture go on, and stops it again when it comes back"""
    setup()
    log = Log()
    write("logs/a", online(log, 1, 5))
    write("batch/ahead", frame(job(7)))
    server.run_until_idle()
    os.remove("batch/ahead")
    write("batch/behind", frame(job(2)))
    server.run_until_idle(status=1).says("batch/behind")
    os.remove("batch/behind")
    write("logs/b", online(log, 9))
    write("batch/on-time", frame(job(8)))
    server.run_until_idle()
    write("batch/ahead", frame(job(7)))
    server.run_until_idle(status=1).says("batch/ahead", "late")
    equal(delivered(), [1, 5, 8, 9])


@test
def member():
    """a member that is added, or put back, behind the merge is named, and accepted likewise"""
    setup(batch=False)
    one, two = Log("IMS1"), Log("IMS2")
    write("logs/a", online(one, 1, 4))
    server.run_until_idle()
    write("other/a", online(two, 2, 3, 5))
    weir("modify", server.CAB, "--source=IMS2=other")
    obey(server.run_until_idle(status=1).says("other/a", "source IMS2 has a late unit").err)
    with server.Server() as running:
        running.wait_for_changes("out", 4)
        running.verb("stop", "--source=IMS2")
        write("logs/b", online(one, 7, 9))
        running.wait_for_changes("out", 7)
        write("other/b", online(two, 6, 8, 10))
        running.verb("start", "--source=IMS2")
        running.wait_for_changes("out", 9)
        running.kill()
    write("logs/c", online(one, 11))
    server.add("later", described=described())
    server.run_until_idle()
    equal(delivered(), [1, 4, -2, -3, 5, 7, 9, -6, -8, 10])
    equal(changes("later"), changes())


@test
def before_a_layout_change():
    """a late unit is never decoded by descriptions that took effect after it committed"""
    setup()
    weir("modify", server.CAB, "--source=JOBS", "--accept-late")
    weir("modify", server.CAB, "--engine=out", f"--effective={iso(at(4))}",
         "--dbd", write("renamed.dbd", DBD.replace("NAME=NAME", "NAME=SURNAME")))
    log = Log()
    write("logs/a", online(log, 1, 6))
    server.run_until_idle()
    write("batch/after", frame(job(5)))
    server.run_until_idle()
    write("batch/before", frame(job(2)))
    write("logs/b", online(log, 7))
    stop = server.run_until_idle(status=1).says("before the engine's descriptions took effect")
    weir("modify", server.CAB, "--engine=out", re.search(r"--from=\S+", stop.err)[0])
    server.run_until_idle()
    equal(delivered(), [1, 6, -5, 7])


@test
def in_debezium():
    """Debezium's events say in their source that they are late"""
    setup()
    weir("modify", server.CAB, "--source=JOBS", "--accept-late")
    server.add("events", "--format=debezium", described=described())
    write("logs/a", online(Log(), 1, 5))
    server.run_until_idle()
    write("batch/behind", frame(job(2)))
    server.run_until_idle()
    equal([(event["after"]["id"], event["source"].get("late")) for event in parse_lines(server.delivered("events"))],
          [("0001", None), ("0005", None), ("0002", True)])


@test
def after_a_reload():
    """of a log that comes after a reload, only the units that the unload lacks are delivered"""
    setup()
    weir("modify", server.CAB, "--source=JOBS", "--accept-late")
    log = Log()
    write("logs/a", online(log, 1, 9))
    server.run_until_idle()
    write("db.unload", frame(unload(SEGMENTS, [("CUSTOMER", customer(n)) for n in (1, 2)])))
    weir("modify", server.CAB, "--engine=out", "--load=db.unload", f"--from={iso(at(4))}")
    server.run_until_idle()
    write("batch/behind", frame(job(2, 6)))
    server.run_until_idle()
    equal(ids(change for change in changes() if change.get("late")), [6])


@test
def skip_in_one_job():
    """a unit that is skipped in one job leaves a job that runs at the same time alone"""
    setup()
    log = Log("JOB", at(2))
    unit = log.unit().call(b"", flags=ERROR_LOG)
    log.clock = at(4)
    log.checkpoint()
    log.unit().call(new(4)).end_job()
    write("batch/a", log.bytes())
    write("batch/b", frame(job(3, 5)))
    write("logs/a", online(Log(), 1, 6))
    server.run_until_idle(status=1).says("ERROR_LOG")
    weir("skip", server.CAB, "--source=JOBS", f"--unit={unit.token.hex()}", "--confirm",
         "--why=test")
    server.run_until_idle()
    equal(delivered(), [1, 3, 4, 5, 6])


def random_log(rng, name, start, seconds, numbers, batch):
    """Some units are larger than a block."""
    log = Log(name, at(start) + rng.randrange(SECOND))
    log.filler()
    while log.clock < at(start + seconds):
        unit = log.unit()
        for _ in range(rng.choice([1, 2, 3] * 20 + [150])):
            numbers.append(len(numbers) + 1)
            unit.call(new(numbers[-1]))
        log.checkpoint() if batch else unit.commit()
        log.clock += rng.randrange(SECOND)
    log.unit().end_job() if batch else log.filler()
    return log.records


def arrive_in_waves(rng, waves, kills):
    """Gives the output. Each wave is delivered before the next arrives."""
    setup("--size=64K")
    os.mkdir("other")
    weir("modify", server.CAB, "--source=JOBS", "--accept-late")
    server.add("slow", "--max-rate=20000", described=described())
    for wave in waves:
        for path, records in wave.items():
            write(path, frame(records))
        if "other/a" in wave:
            weir("modify", server.CAB, "--source=IMS2=other", "--accept-late")
        before = server.engine("slow")["changes"]
        for kill in range(kills):
            running = server.Server()
            if kill == kills // 2:  # On a slow machine, all the others may come before it begins.
                running.wait_for_changes("slow", before + 1)
            else:
                time.sleep(rng.uniform(0.004, 0.04))
            running.kill()
        server.run_until_idle()
    server.add("later", described=described())
    server.run_until_idle()
    equal(changes("slow"), changes())
    for row in server.display()["totals"]["files"]:
        equal([counts["delivered"] for counts in row["engines"].values()], [row["committed"]] * 3,
              row["name"])
    equal(changes("later"), changes())
    return changes()


@test
def random_kills():
    """kills at random moments change nothing, for any engine, while late logs are let in"""
    rng = random.Random(SEED)
    numbers = []
    main_log = random_log(rng, "IMS1", 0, 150, numbers, False)
    cuts = [0, len(main_log) // 3, 2 * len(main_log) // 3, len(main_log)]
    waves = [{f"logs/{n}": main_log[cuts[n]:cuts[n + 1]]} for n in range(3)] + [{}]
    for n in range(10):
        start = rng.randrange(1, 120)
        waves[n % 4][f"batch/{n}"] = random_log(rng, "JOB", start, 20, numbers, True)
    closing = Log("IMS2", at(200))
    other = random_log(rng, "IMS2", 10, 40, numbers, False)
    closing.lsn = len(other) + 1
    closing.filler()
    waves[3]["other/a"] = other + closing.records

    outputs = []
    for kills in 0, 5:
        os.mkdir(f"kills{kills}")
        os.chdir(f"kills{kills}")
        outputs.append(arrive_in_waves(rng, waves, kills))
        os.chdir("..")
    equal(sorted(ids(outputs[0])), numbers)
    assert any("late" in change for change in outputs[0])
    # Whichever of two sources is read first has its late units let in first.
    for system in ("IMS1", "IMS2", "JOB"):
        equal(*([{**change, "position": None} if "late" in change else change for change in output
                 if change["uow"].startswith(ebcdic(system).hex().upper())] for output in outputs))
    equal(sorted(ids(outputs[1])), numbers)


@test
def kafka():
    """a log that comes after a checkpoint failed loses nothing to what Kafka already has"""
    log = Log()
    with Cluster() as cluster:
        topic = cluster.topic()
        server.create("--size=64K")
        os.mkdir("batch")
        weir("modify", server.CAB, "--source=JOBS=batch", "--batch", "--accept-late")
        server.add("bus", f"--to=kafka:///{topic}", described=described())
        for n in range(4):
            write(f"logs/{n}", online(log, *range(401 * n, 401 * n + 401, 2)))
            fault = {"WEIR_JOURNAL": "journal", "WEIR_FAULT": f"write {n + 2} {errno.ENOSPC} 1"}
            subprocess.run([BUILD / "t/weir-faulty", "run", "--until-idle", server.CAB],
                           env=os.environ | fault, check=False, capture_output=True,
                           timeout=TIMEOUT_SECONDS)
            write(f"batch/{n}", frame(job(*range(401 * n + 1, 401 * n + 401, 2))))
            server.run_until_idle()
        equal(sorted(ids(m.change for m in cluster.read(topic))), list(range(4 * 401)))


main()
