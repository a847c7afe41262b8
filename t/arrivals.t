#!/usr/bin/python3
"""Logs as they really arrive, where that meets a first start, a restart or an engine that is added."""

import gzip
import itertools
import mmap
import os
import pathlib
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import server
from custdb import SEGMENTS, customer, described, gives, ids, new, stops
from imslog import Log, at, frame, iso, unload
from weirtest import equal, main, parse_lines, test, weir, write

GROUP = {"IMS1": "logs", "IMS2": "other"}


def setup(*flags, **how):
    server.create(*flags, **how)
    server.add("out", described=described())


def commits(log, *seconds):
    """Commits a customer at each second, who has that number."""
    for second in seconds:
        log.clock = at(second)
        log.commit(new(second))
        log.padding()
    return frame(log.take())


def delivered(engine="out"):
    return ids(parse_lines(server.delivered(engine)))


def releasable(source="IMS1"):
    return sorted(pathlib.Path(path).name for path in server.source(source)["releasable"])


def in_folders(cases):
    for n, case in enumerate(cases):
        os.mkdir(str(n))
        os.chdir(str(n))
        yield case
        os.chdir("..")


@test
def short_of_from():
    """one member's logs that start after --from stop every start, until the earlier one comes"""
    one, two = Log("IMS1"), Log("IMS2")
    server.create(sources=GROUP)
    server.add("out", f"--from={iso(at(2))}", described=described())
    write("logs/a", commits(one, 1, 3, 7, 9))
    earlier = commits(two, 0, 4)
    server.run_until_idle()
    write("other/b", commits(two, 6, 8))
    stops([], f"--from={iso(at(2))}", "--source=IMS1=logs", "--source=IMS2=other")
    for _ in range(2):
        server.run_until_idle(status=1).says("do not reach back")
    write("other/a", earlier)
    server.run_until_idle()
    equal(delivered(), [3, 4, 6, 7, 8])


@test
def earlier_log_for_a_partial_unit():
    """the earlier log that a first start asks for is taken, and what was delivered is not doubled"""
    log = Log()
    server.create()
    server.add("out", f"--from={iso(at(4))}", described=described())
    log.commit(new(1))
    unit = log.unit().call(new(20))
    earlier = commits(log, 2)
    log.clock = at(3)
    unit.call(new(21))
    later = commits(log, 5)
    unit.commit()
    write("logs/b", later + commits(log, 7))
    server.run_until_idle(status=1).says("beginning is not in the logs", "earlier log")
    write("logs/a", earlier)
    server.run_until_idle()
    equal((delivered(), releasable()), ([5, 20, 21, 7], ["a"]))


@test
def run_before_the_first():
    """a log of the run before the first that was read is late, and is not releasable"""
    setup()
    log = Log(lsn=9000)
    earlier = commits(log, 1)
    log.cold_start()
    write("logs/b", commits(log, 2))
    server.run_until_idle()
    write("logs/a", earlier)
    equal(releasable(), [])
    server.run_until_idle(status=1).says("never seen", "LSN 9000")


@test
def ruined_first_log():
    """a new server does not start with the second log while the first cannot be read"""
    setup()
    log = Log()
    first = commits(log, 1)
    write("logs/a", gzip.compress(first))
    write("logs/b", commits(log, 2))
    server.run_until_idle(status=1).says("gzip")
    write("logs/a", first)
    server.run_until_idle()
    equal(delivered(), [1, 2])


@test
def text_beside_the_logs():
    """notes, checksums and JCL in a source hold up no start, no later log and no new engine"""
    texts = {"README": "Logs of IMS1 \u2013 do not delete.\r\n\x1a".encode(), "a.done": b"", "a.ok": b"ok\n",
             "a.md5": b"9e107d9d372bb6826bd81d3542a419d6  a\n",
             "arc.jcl": "//ARCHIVE  EXEC PGM=DFSUARC0".ljust(80).encode("cp037") + b"\x15"}
    for flags in in_folders([[], ["--filtered"], ["--batch"]]):
        setup(*flags)
        os.mkdir("logs/lost+found")
        for name, text in texts.items():
            write(f"logs/{name}", text)
        log = Log()
        write("logs/a", commits(log, 1))
        equal(server.run_until_idle().err.count("README: the file is plain text"), 1)
        write("logs/b", commits(log, 2))
        server.add("later", described=described())
        server.run_until_idle()
        equal((delivered(), delivered("later")), ([1, 2], [1, 2]))
        assert set(releasable()) <= {"a", "b"}
    stops([], "logs/README").says("README")


@test
def text_that_may_be_a_log():
    """a first log that was translated, or is too long for a note, is not passed over"""
    setup()
    log = Log()
    first = commits(log, 1)
    write("logs/b", commits(log, 2))
    for ruined in first[4:].decode("cp037").encode(), first.hex().ljust(64 * 1024 + 1).encode():
        write("logs/a", ruined)
        server.run_until_idle(status=1).says("text mode")
        stops([], "logs").says("text mode")
    write("logs/a", first)
    write("logs/a.md5", "9e107d9d372bb6826bd81d3542a419d6  a\n")
    gives([1, 2], "logs").says("a.md5", "passed over")


@test
def full_size_first():
    """a file that was made full size first may be filled up to any byte of a record's suffix"""
    for flags in in_folders([[], ["--filtered"]]):
        setup(*flags)
        log = Log(lsn=0x1FB)
        log.commit(new(1))
        unit = log.unit().call(new(2))
        log.lsn += 9 * len(flags)
        unit.call(new(3))
        log.filler()
        unit.call(new(4))
        ends = [len(frame(log.records[:n])) for n in (4, 6)]
        unit.commit()
        log.filler()
        data = log.bytes()
        for size in [end - short for end in ends for short in (12, 9, 8, 2, 1)]:
            write("logs/a", data[:size].ljust(len(data), b"\0"))
            server.run_until_idle()
        write("logs/a", data)
        server.run_until_idle()
        equal(delivered(), [1, 2, 3, 4])


@test
def filled_unannounced():
    """a file that fills with no change to its size or times, as on a network mount, is read"""
    setup()
    log = Log()
    first, second = commits(log, 1), commits(log, 2)
    with open(write("logs/a", bytes(len(first + second))), "r+b") as file, \
            mmap.mmap(file.fileno(), 0) as mapped:
        mapped.write(first)
        with server.Server() as running:
            running.wait_for_changes("out", 1)
            mapped.write(second)
            running.wait_for_changes("out", 2, seconds=180)  # Scans may be a minute apart.


def olds_blocks(log, *seconds):
    """The records of a full block of 6,144 bytes for each second's commit."""
    for second in seconds:
        log.clock = at(second)
        log.commit(new(second))
        log.add(b"\x48".ljust(-(len(log.bytes()) + 20) % 6140, b"\0"))
    return log.take()


@test
def olds_after_a_cold_start():
    """the blocks that an OLDS keeps from the run before, with higher LSNs, are no gap"""
    for framing, flags in itertools.product(["rdw", "bdw"], [[], ["--filtered"]]):
        earlier, log = Log(lsn=9000), Log()
        old, first, second = (frame(olds_blocks(*how), framing)
                              for how in [(earlier, 1, 2), (log, 4, 5), (log, 6)])
        gives([4, 5, 6], *flags, first + old, second + old).says("OLDS")


@test
def filtered_clock_set_back():
    """a filtered log whose clock is set back between two blocks is not taken for a reused OLDS"""
    log = Log()
    before = commits(log, 5)
    log.lsn += 9
    gives([5, 1], "--filtered", before + commits(log, 1))


@test
def joined_backwards():
    """logs that were joined with the newest first are not taken for a reused OLDS"""
    for lsn in 1, 9000:
        log = Log(lsn=lsn)
        one, two, three = (commits(log, second) for second in (1, 2, 3))
        stops([3], three + two + one).says("never seen")
        gives([1, 2, 3], three + two + one, one + two)
        log.clock = at(4)
        log.cold_start()
        stops([4], commits(log, 4) + one).says("never seen" if lsn == 1 else "gap")


def reused_olds():
    """An OLDS as it is with customers 1 to 4, and then as 5 and 6 are written over the first two."""
    log = Log(lsn=100)
    old = commits(log, 1, 2, 3, 4)
    log.filler()  # In the OLDS between.
    old += frame(log.take())
    five, six = commits(log, 5), commits(log, 6)
    return [old, *(fresh + old[len(fresh):len(five) * 4] for fresh in (five, five + six))]


@test
def olds_copied_again():
    """a fuller copy of an OLDS is read, though it ends in the same old blocks as the last"""
    old, early, full = reused_olds()
    setup()
    write("logs/old", old)
    write("logs/olds", early)
    with server.Server() as running:
        running.wait_for(lambda: "older blocks follow" in running.log, "the old blocks to be met")
        running.verb("pause")
        with open("logs/olds", "r+b") as file:
            file.write(full)
        running.verb("resume")
        running.wait_for_changes("out", 6)
    equal(delivered(), [1, 2, 3, 4, 5, 6])


@test
def olds_copied_while_down():
    """a fuller copy of an OLDS that comes while the server is down is read, and is not releasable"""
    _, early, full = reused_olds()
    for name in in_folders(["a", "z"]):
        setup()
        write("logs/m", early)
        server.run_until_idle()
        write(f"logs/{name}", full)
        equal(releasable(), [])
        server.run_until_idle()
        equal(delivered(), [5, 6])


@test
def slds_under_way():
    """an SLDS that is still arriving is not releasable, though all of it so far has been read"""
    setup()
    log = Log()
    parts = [commits(log, n) for n in (1, 2, 3)]
    write("logs/olds1", parts[0])
    write("logs/olds2", parts[1])
    server.run_until_idle()
    write("logs/slds", b"".join(parts)[:len(parts[0]) + 30])
    equal(releasable(), ["olds1"])
    os.utime("logs/slds", (0, 0))
    equal(releasable(), ["olds1", "slds"])


@test
def old_run_sent_again():
    """after a restart, a log of an earlier run that is sent again is no gap, and holds nothing up"""
    setup()
    log = Log(lsn=9000)
    log.commit(new(1))
    log.close()
    old = write("logs/a", frame(log.take())).read_bytes()
    log.cold_start()
    write("logs/b", commits(log, 2))
    server.run_until_idle()
    with server.Server() as running:
        write("logs/c", commits(log, 3))
        running.wait_for_changes("out", 3)
        write("logs/again", old)
        log.close()
        write("logs/d", frame(log.take()))
        log.cold_start()
        write("logs/e", commits(log, 4))
        running.wait_for_changes("out", 4)
    equal(delivered(), [1, 2, 3, 4])


@test
def old_run_fills_no_gap():
    """a log of an earlier run that has the next LSN by chance is not taken for one that is awaited"""
    setup()
    log = Log()
    log.cold_start()
    write("logs/old1", commits(log, 1))
    write("logs/old2", commits(log, 2))
    log.close()
    write("logs/old3", frame(log.take()))
    log.clock = at(3)
    log.cold_start()
    write("logs/new1", commits(log, 4))
    server.run_until_idle()
    awaited = commits(log, 5, 6)
    write("logs/new3", commits(log, 7))
    server.run_until_idle(status=1).says("LSNs 5 to 10 are missing")
    write("logs/new2", awaited)
    server.run_until_idle()
    equal(delivered(), [1, 2, 4, 5, 6, 7])


@test
def released_after_catching_up():
    """a log that capture would start from is not releasable, though retention is done with it"""
    setup("--retpd=7", sources=GROUP)
    one, two = Log("IMS1"), Log("IMS2")
    server.run_until_idle()
    state = pathlib.Path(f"{server.CAB}.state")
    shutil.copytree(state, "before", ignore=shutil.ignore_patterns("engines", "control"))
    write("logs/a", commits(one, 1, 5))
    for second in (2, 4, 6, 20):
        write(f"other/{second}", commits(two, second))
    server.run_until_idle()
    os.rename(state / "engines", "before/engines")  # As if it was killed with retention behind.
    shutil.rmtree(state)
    os.rename("before", state)
    with server.Server() as running:
        running.wait_for(lambda: server.display()["retention"]["position"] ==
                         server.engine("out")["position"], "retention to catch up")
        for path in server.source("IMS2")["releasable"]:
            os.remove(path)
        write("logs/b", commits(one, 7))
        running.wait_for_changes("out", 6)
    write("logs/c", commits(one, 30))
    server.run_until_idle()
    equal(delivered(), [1, 2, 4, 5, 6, 7, 20])
    equal(releasable("IMS2")[-1], "6")


@test
def earlier_run_fits_the_gap():
    """a log of the run before is not read again, though it has just the LSNs that are missing"""
    setup()
    log = Log()
    for run in 0, 10:
        log.clock = at(run)
        log.cold_start()
        for second in run + 1, run + 2, run + 3:
            write(f"logs/{second}", commits(log, second))
        log.close()
        write(f"logs/end{run}", frame(log.take()))
    os.rename("logs/12", "12")
    for _ in range(2):
        server.run_until_idle(status=1).says("gap")
    os.rename("12", "logs/12")
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 11, 12, 13])


@test
def set_back_after_a_clean_up():
    """a clock that is set back to before the oldest log left holds nothing up at a restart"""
    setup()
    log = Log()
    write("logs/a", commits(log, 1))
    write("logs/b", commits(log, 4000))
    server.run_until_idle()
    os.remove("logs/a")
    write("logs/c", commits(log, 400))
    server.run_until_idle()
    equal(delivered(), [1, 4000, 400])


@test
def missing_before_a_leap():
    """an engine that catches up misses no log that the others read, where LSNs cannot show it"""
    for flags in in_folders([[], ["--filtered"]]):
        setup(*flags)
        log = Log(lsn=500)
        write("logs/a", commits(log, 1))
        log.commit(new(2))
        log.close()
        lost = write("logs/b", frame(log.take())).read_bytes()
        if flags:
            log.lsn += 5
        else:
            log.cold_start()
        write("logs/c", commits(log, 3))
        server.run_until_idle()
        os.remove("logs/b")
        server.add("new", described=described())
        server.run_until_idle(status=1).says("are gone", "LSN 502")
        write("logs/b", lost)
        server.run_until_idle()
        equal(delivered("new"), [1, 2, 3])

        os.remove("logs/b")
        server.add("last", described=described())
        command = re.search(r"weir (skip .* --lsn=[-\d]+)", server.run_until_idle(status=1).err)[1]
        weir(*command.split(), "--why=lost", "--confirm")
        server.run_until_idle()
        equal(delivered("last"), [1, 3])


def job(second):
    log = Log("JOB", at(second))
    log.unit().call(new(second)).end_job()
    return log.bytes()


@test
def released_job():
    """a load or reload does not go without a batch job since --from whose log has been deleted"""
    for verb, engine in in_folders([("add", "new"), ("modify", "out")]):
        setup()
        os.mkdir("batch")
        weir("modify", server.CAB, "--source=JOBS=batch", "--batch")
        write("logs/a", commits(Log(), 1, 9))
        write("batch/early", job(2))
        write("batch/since", job(5))
        server.run_until_idle()
        equal(releasable("JOBS"), ["early", "since"])
        os.remove("batch/early")
        os.remove("batch/since")
        write("db.unload", frame(unload(SEGMENTS, [("CUSTOMER", customer(n)) for n in (1, 2)])))
        words = [verb, server.CAB, f"--engine={engine}", "--load=db.unload", f"--from={iso(at(3))}"]
        if verb == "add":
            weir(*words, *described(), "--to=new/")
            server.run_until_idle(status=1).says("is gone", iso(at(5)))
        else:
            weir(*words, status=1).says("logs of JOBS do not reach back")
        write("batch/since", job(5))
        if verb == "modify":
            weir(*words)
        server.run_until_idle()
        equal(ids(parse_lines(server.delivered(engine))[-4:]), [1, 2, 5, 9])


@test
def same_last_lsn():
    """a job's second file is not given to a job that has ended, at the LSN where its first did"""
    long = Log("LONG", at(1))
    long.filler()
    unit = long.unit().call(new(1))
    first = frame(long.take())
    long.clock = at(9)
    unit.call(new(9)).end_job()
    gives([5, 1, 9], "--batch", first, job(5), long.bytes())


@test
def all_logs_gone():
    """an engine that waits for logs to catch up from does not keep a failed server from ending"""
    setup()
    log = write("logs/a", commits(Log(), 1, 2))
    server.run_until_idle()
    server.add("later", described=described())
    kept = log.rename("a")
    server.run_until_idle(status=1).says("still needs is gone")
    weir("run", server.CAB, status=1).says("still needs is gone")
    kept.rename(log)
    server.run_until_idle()
    equal([delivered(), delivered("later")], [[1, 2]] * 2)


@test
def online_log_as_batch():
    """an online log that is given as a batch job's delivers no unit as part of another"""
    log = Log()
    log.commit(new(1))
    kept, undone = log.unit().call(new(2)), log.unit().call(new(3))
    kept.commit()
    undone.abort()
    stops([1], "--batch", log.bytes()).says("online")


@test
def bmp_checkpoint_as_batch():
    """nor does a BMP's checkpoint in it commit another program's unit"""
    log = Log()
    log.commit(new(1))
    undone = log.unit().call(new(2))
    log.checkpoint()
    undone.abort()
    stops([1], "--batch", log.bytes()).says("online")


main()
