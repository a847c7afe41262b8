#!/usr/bin/python3
"""The server follows a folder in which logs arrive, grow, move and go."""

import fcntl
import os
import pathlib
import signal
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import server
from custdb import described, ids, new
from imslog import ERROR_LOG, MICROSECOND, SECOND, START, Log, frame
from weirtest import Skip, equal, main, parse_lines, test, wait_for, write


def setup(*flags, **how):
    server.create(*flags, **how)
    server.add("out", described=described())


def commits(log, *numbers):
    for n in numbers:
        log.commit(new(n))
    return frame(log.take())


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def delivered():
    return ids(parse_lines(server.delivered("out")))


def awaits(running, words):
    running.wait_for(lambda: words in str(server.source()), f"display to say {words!r}")


@test
def growing():
    """a log that arrives a few bytes at a time gives each unit once it is whole"""
    setup()
    log = Log()
    for n in range(6):
        log.commit(new(n))
    data = frame(log.records, "bdw", 700)
    with server.Server() as running:
        for at in range(0, len(data), 97):
            append("logs/a", data[at:at + 97])
            server.display()
        running.wait_for_changes("out", 6)
    equal(delivered(), list(range(6)))


@test
def moving():
    """files that are renamed, overwritten, cut back, replaced or made full size first lose nothing"""
    setup()
    log = Log()
    parts = [commits(log, 2 * n, 2 * n + 1) for n in range(6)]
    steps = [
        lambda: write("logs/a.part", parts[0]),
        lambda: (os.rename("logs/a.part", "logs/a"), append("logs/a", parts[1])),
        lambda: write("logs/a", parts[2] + parts[3][:50]),
        lambda: (os.truncate("logs/a", 30), write("logs/.new", parts[2] + parts[3]),
                 os.rename("logs/.new", "logs/a")),
        lambda: write("logs/b", parts[4] + bytes(len(parts[5]))),
        lambda: os.pwrite(os.open("logs/b", os.O_WRONLY), parts[5], len(parts[4])),
    ]
    with server.Server() as running:
        for n, step in enumerate(steps, 1):
            step()
            running.wait_for_changes("out", 2 * n)
    equal(delivered(), list(range(12)))


@test
def dual_logs():
    """two copies that grow by turns double nothing"""
    setup()
    log = Log()
    with server.Server() as running:
        for n in range(8):
            data = commits(log, n)
            append(f"logs/{n % 2}", data)
            running.wait_for_changes("out", n + 1)
            append(f"logs/{1 - n % 2}", data)
    equal(delivered(), list(range(8)))


@test
def copy_after_thousands():
    """a copy of a log that was read thousands of files ago doubles nothing, and stops nothing"""
    setup()
    log = Log()
    parts = [commits(log, n) for n in range(4200)]  # Capture remembers the ends of 4,096.
    for n, part in enumerate(parts):
        write(f"logs/{n}", part)
    with server.Server() as running:
        running.wait_for_changes("out", 4200)
        write("logs/copy", parts[7])
        write("logs/next", commits(log, 4200))
        running.wait_for_changes("out", 4201)
    equal(delivered(), list(range(4201)))


@test
def unseen():
    """a log from before the read point that was never seen stops capture, after a restart too"""
    setup()
    log = Log(lsn=100)
    earlier = commits(log, 1)
    write("logs/b", commits(log, 2))
    with server.Server() as running:
        running.wait_for_changes("out", 1)
        write("logs/a", earlier)
        running.wait(status=1)
    assert "never seen" in running.log
    server.run_until_idle(status=1).says("never seen", "LSN 100")
    write("logs/a", commits(Log(lsn=103, clock=START + 21 * MICROSECOND), 3))
    server.run_until_idle(status=1).says("never seen", "LSN 103")
    equal(delivered(), [2])


@test
def holes_stay():
    """starting again does not take the server past a hole"""
    for n, hole in enumerate([lambda unit: unit.call(b"", flags=ERROR_LOG),
                              lambda unit: (unit.abort(), unit.log.filler())]):
        os.mkdir(str(n))
        os.chdir(str(n))
        setup()
        log = Log()
        unit = log.unit().call(new(9))
        hole(unit)
        log.commit(new(1))
        unit.commit()
        write("logs/a", commits(log, 2))
        for _ in range(2):
            server.run_until_idle(status=1).says(unit.token.hex().upper())
        equal(delivered(), [1])


@test
def ruined():
    """a ruined file is named and awaited, and a good copy takes its place"""
    setup()
    log = Log()
    write("logs/a", commits(log, 1))
    good = commits(log, 2)
    write("logs/b", good.decode("cp037").encode())
    server.run_until_idle(status=1).says("text mode")
    write("logs/b", good)
    server.run_until_idle()
    equal(delivered(), [1, 2])


@test
def cold_starts():
    """a cold start waits for the old run's closing record, or for the operator's word"""
    setup()
    log = Log(lsn=70)
    write("logs/a", commits(log, 1))
    log.commit(new(2))
    log.close()
    log.padding()
    closing = frame(log.take())
    log.cold_start()
    write("logs/c", commits(log, 3))
    with server.Server() as running:
        awaits(running, "cold start")
        write("logs/b", closing)
        running.wait_for_changes("out", 3)
        log.cold_start()
        write("logs/d", commits(log, 4))
        awaits(running, "cold start")
        running.verb("stop", "--source=IMS1")
        running.verb("start", "--source=IMS1")
        running.wait_for_changes("out", 4)
    append("logs/d", commits(log, 5))
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 4, 5])


@test
def next_lsn_by_chance():
    """after a restart, a file of the run before that has the next LSN is not read as this run's"""
    setup()
    log = Log()
    log.cold_start()
    write("logs/old1", commits(log, 1))
    log.commit(new(2))
    log.close()
    write("logs/old2", frame(log.take()))
    log.clock += 60 * SECOND
    log.cold_start()
    write("logs/new1", commits(log, 3))
    for _ in range(2):
        server.run_until_idle()
        equal(delivered(), [1, 2, 3])
    write("logs/new2", commits(log, 4))
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 4])


@test
def set_back_while_down():
    """a log whose clock was set back to before its run began is read once a later one follows it"""
    setup()
    log = Log()
    log.cold_start()
    write("logs/a", commits(log, 1))
    server.run_until_idle()
    log.clock -= 3600 * SECOND
    write("logs/b", commits(log, 2))
    server.run_until_idle()
    equal(server.source()["releasable"], [])
    assert server.source()["awaited"].startswith("logs/b: the log has the next LSN, but its clock")
    log.clock += 7200 * SECOND
    write("logs/c", commits(log, 3))
    server.run_until_idle()
    equal((delivered(), server.source()["awaited"]), ([1, 2, 3], None))


@test
def releasable():
    """an open unit pins its logs, a quiet source frees them, and a needed log that is gone is named"""
    setup()
    log = Log()
    write("logs/a", commits(log, 1))
    unit = log.unit().call(new(9))
    pinned = write("logs/b", commits(log, 2)).read_bytes()
    write("logs/c", commits(log, 3))
    server.run_until_idle()
    equal([pathlib.Path(p).name for p in server.source()["releasable"]], ["a"])

    os.remove("logs/a")
    os.remove("logs/b")
    server.run_until_idle(status=1).says("is gone", "LSN 3", "LSN 6")
    write("logs/restored", pinned)
    unit.commit()
    write("logs/d", frame(log.take()))
    log.filler(3)
    write("logs/e", frame(log.take()))
    server.run_until_idle()
    equal(delivered(), [1, 2, 3, 9])
    equal(sorted(pathlib.Path(p).name for p in server.source()["releasable"]),
          ["c", "d", "restored"])


def run_while(meddle, held):
    """Calls `meddle` as the starting server opens the file `held`, for which a lease has it wait."""
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(held, "ab") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            raise Skip("this file system has no leases") from None
        running = server.Server("--until-idle")
        wait_for(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the server's open")
        meddle()
    running.wait()


@test
def moved_during_a_start():
    """a needed log that is replaced or renamed while the server starts is not taken for lost"""
    setup()
    log = Log()
    contents = commits(log, 1)
    write("logs/m", contents)
    server.run_until_idle()

    contents += commits(log, 2)
    run_while(lambda: os.rename(write("copy", contents), "logs/m"), held="logs/z")
    append("logs/m", commits(log, 3))
    run_while(lambda: os.rename("logs/m", "logs/n"), held="logs/z")
    append("logs/n", commits(log, 4))
    run_while(lambda: os.rename("logs/n", "logs/o"), held="logs/a")
    equal(delivered(), [1, 2, 3, 4])


@test
def late_member():
    """a member that was taken out of the merge and comes back with an earlier unit stops capture"""
    setup(sources={"IMS1": "logs", "IMS2": "other"})
    early, late = Log("IMS2"), Log("IMS1")
    late.clock += SECOND
    write("logs/a", commits(late, 2))
    with server.Server() as running:
        running.verb("stop", "--source=IMS2")
        running.wait_for_changes("out", 1)
        write("other/a", commits(early, 1))
        append("logs/a", commits(late, 3))
        running.wait_for_changes("out", 2)
        running.verb("start", "--source=IMS2", status=None)
        running.wait(status=1)
    server.run_until_idle(status=1).says("source IMS2 has a late unit")
    equal(delivered(), [2, 3])


main()
