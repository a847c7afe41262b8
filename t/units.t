#!/usr/bin/python3
"""Only committed work comes out, in commit order, and Weir stops rather than pass a hole."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from custdb import convert, gives, new, stops
from imslog import ERROR_LOG, FIRST, MICROSECOND, SECOND, START, Log, frame, iso
from weirtest import equal, main, test, write


@test
def outcomes():
    """commits and aborts of both kinds decide; phase records, message transfers and EOF do not"""
    log = Log()
    units = [log.unit().call(new(n)) for n in range(7)]
    units[3].commit(fast_path=True)
    units[3].commit()
    units[1].abort()
    units[2].abort(fast_path=True)
    units[4].sync_point(0x4C, 0x01)
    for code, subcode in [(0x56, 0x11), (0x56, 0x12), (0x37, 0x02), (0x50, 0x50), (0x41, 0)]:
        units[5].sync_point(code, subcode)
    units[6].sync_point(0x07, 0)
    units[0].call(new(10)).commit()
    gives([3, 0, 10], log.bytes()).says("1 unit still open", "its program ended")


@test
def savepoints():
    """ROLS undoes back to its SETS, keeps that savepoint and cancels later ones"""
    log = Log()
    unit = log.unit()
    unit.sets("A")
    unit.call(new(1)).rols("A")
    unit.call(new(2)).sets("B")
    unit.call(new(3)).sets("C")
    unit.call(new(4), flags=ERROR_LOG).rols("B")
    unit.call(new(5)).rols("B")
    unit.call(new(6)).sets("B")
    unit.call(new(7)).rols("B")
    unit.commit()
    equal([c["seq"] for c in gives([2, 6], log.bytes()).changes], [1, 2])

    unit = log.unit().call(new(8))
    for step, savepoint in [(unit.sets, "A"), (unit.sets, "B"), (unit.rols, "A"), (unit.rols, "B")]:
        step(savepoint)
    unit.commit()
    stops([2, 6], log.bytes()).says("savepoint that was not seen")


@test
def spilled():
    """units that outgrow --memory spill, roll back on disk, and come out whole"""
    log = Log()
    first, second = log.unit(), log.unit()
    for n in range(9000):
        first.call(new(n))
        second.call(new(n))
        if n == 7000:
            first.sets("A")
    first.rols("A")
    second.abort()
    first.call(new(9999)).commit()
    gives([*range(7001), 9999], "--memory=64K", log.bytes(), env={"TMPDIR": "."})
    stops([], "--memory=64K", log.bytes(), env={"TMPDIR": "absent"}).says("absent", "--memory")


@test
def error_log():
    """a call whose data IMS lost, or a missing piece, is a hole only if its unit commits"""
    for damage, cause in [(lambda unit: unit.call(b"", flags=ERROR_LOG), "ERROR_LOG"),
                          (lambda unit: unit.piece(new(2)[:70], FIRST), "a piece")]:
        log = Log()
        for number, ends in enumerate(("abort", "commit")):
            log.commit(new(number))
            unit = log.unit().call(new(5))
            damage(unit)
            clock = getattr(unit, ends)()
        log.commit(new(9))
        stops([0, 1], log.bytes()).says(cause, unit.token.hex().upper(), f"--from {iso(clock)}")
        gives([9], "--from", iso(clock), log.bytes())


@test
def partial():
    """a unit that began before the first log stops the run, which names the earliest clean --from"""
    log = Log()
    early, late, aborted = (log.unit().call(new(n)) for n in (1, 2, 3))
    log.take()
    aborted.call(new(4)).abort()
    log.commit(new(5))
    early.call(new(6)).commit()
    log.commit(new(7))
    clock = late.call(new(8)).commit()
    log.commit(new(9))
    message = stops([5], log.bytes()).says("--skip-partial").err
    equal(re.search(r"--from (\S+Z)", message)[1], iso(clock))
    gives([9], "--from", iso(clock), log.bytes())
    gives([5, 7, 9], "--skip-partial", log.bytes()).says("2 partial units")


@test
def from_and_until():
    """--from and --until go by commit time or position, and the logs must reach back to --from"""
    log = Log()
    long_unit = log.unit().call(new(4))
    clocks = [log.commit(new(n)) for n in (1, 2, 3)]
    long_unit.commit()
    gives([2, 3], "--from", iso(clocks[0]), "--until", f"{clocks[2]:016X}", log.bytes())
    position = convert(log.bytes()).changes[1]["position"]
    gives([3, 4], "--from", position, log.bytes())
    gives([1, 2], "--until", position, log.bytes())
    stops([], "--from", iso(START - SECOND), log.bytes()).says("do not reach", iso(START))


@test
def tokens_used_again():
    """a token may open again, but two units are never merged and an abort is final"""
    log = Log()
    token = log.unit().call(new(1)).token
    log.unit(token).call(new(2)).abort()
    log.unit(token).call(new(3)).commit()
    gives([3], log.bytes()).says("unresolved")

    for ending, then in [("abort", lambda unit: unit.commit()),
                         ("abort", lambda unit: unit.call(new(2))),
                         ("commit", lambda unit: unit.call(new(2)))]:
        log = Log()
        unit = log.unit().call(new(1))
        getattr(unit, ending)()
        then(unit)
        stops([1] * (ending == "commit"), log.bytes()).says("just after it was")


@test
def token_starts_again():
    """a token that a X'5607' starts again may commit with no changes, and its aborted ones stay out"""
    log = Log()
    unit = log.unit().call(new(1))
    unit.abort()
    unit.sync_point(0x56, 0x07)
    unit.commit()
    log.commit(new(2))
    gives([2], log.bytes())


@test
def cpic_program_ends():
    """the end of a CPI-C program abandons its unit, and its start does not"""
    log = Log()
    ended, started = log.unit().call(new(1)), log.unit().call(new(2))
    ended.sync_point(0x0A, 0x07)
    started.sync_point(0x0A, 0x08)
    started.commit()
    assert "still open" not in gives([2], log.bytes()).says("its program ended").err


@test
def savepoint_after_cold_start():
    """a unit in doubt at a cold start lends nothing to one that opens its token with a savepoint"""
    log = Log(lsn=500)
    old = log.unit().call(new(1))
    old.prepare()
    log.close()
    log.cold_start()
    unit = log.unit(old.token)
    unit.sets("A")
    unit.call(new(2)).rols("A")
    unit.call(new(3)).commit()
    gives([3], log.bytes()).says("another unit starts with its token")


@test
def savepoint_before_the_log():
    """a ROLS to a savepoint from before the first log makes its unit partial"""
    log = Log()
    unit = log.unit()
    unit.sets("A")
    log.take()
    unit.call(new(1)).rols("A")
    unit.call(new(2)).commit()
    log.commit(new(3))
    stops([], log.bytes()).says("savepoint that was not seen")
    gives([3], "--skip-partial", log.bytes()).says("1 partial unit")


@test
def two_tokens():
    """of two open tokens in a commit record, the learned offset decides; with none, Weir stops"""
    for has_learned in (True, False):
        log = Log()
        if has_learned:
            log.commit(new(1))
        meant, other = log.unit().call(new(2)), log.unit().call(new(3))
        meant.sync_point(0x37, 0x30, tail=other.token)
        log.unit().sync_point(0x37, 0x30, tail=other.token)
        gives([1, 2], log.bytes()) if has_learned else stops([], log.bytes()).says("both named")


@test
def batch():
    """a batch job commits at its checkpoints and its end, and one that failed loses the rest"""
    log = Log("JOB1")
    log.unit().call(new(1))
    log.checkpoint()
    log.unit().call(new(2)).end_job()
    first = log.bytes()
    stops([], first).says("--batch")

    log = Log("JOB2", START + SECOND)
    log.unit().call(new(3))
    log.checkpoint()
    log.unit().call(new(4))
    last = Log("JOB3", START + 2 * SECOND)
    last.unit().call(new(5)).end_job()
    gives([1, 2, 3, 5], "--batch", last.bytes(), log.bytes(), first).says("ended abnormally")


@test
def cold_start():
    """a cold start closes all but prepared units, and positions rise though clock and LSN fall"""
    log = Log(lsn=900)
    log.commit(new(1))
    lost, in_doubt, superseded = (log.unit().call(new(n)) for n in (2, 3, 4))
    in_doubt.prepare()
    superseded.prepare()
    log.clock += SECOND
    log.close()
    old = log.take()
    log.clock -= SECOND // 2
    log.cold_start()
    lost.commit()
    superseded.sync_point(0x56, 0x07)
    superseded.commit()
    in_doubt.commit()
    log.commit(new(5))
    for files in ([log.bytes(), frame(old)], [frame(old + log.records)]):
        positions = [c["position"] for c in gives([1, 3, 5], *files).changes]
        equal(positions, sorted(set(positions)))


@test
def members():
    """members merge by commit clock, then name; one that fails holds back the others' later units"""
    a, b = Log("IMSA"), Log("IMSB")
    for number, log, micros in [(1, b, 100), (2, a, 200), (3, b, 200), (4, a, 300), (5, b, 400)]:
        log.clock = START + micros * MICROSECOND
        log.commit(new(number))
    sources = ["--source", f"B={write('b', b.bytes())}", "--source", "A=a"]
    write("a", a.bytes())
    gives([1, 2, 3, 4, 5], *sources)
    a.filler()
    a.lsn += 1
    a.filler()
    write("a", a.bytes())
    stops([1, 2, 3, 4], *sources).says("gap")


@test
def one_log_as_two_members():
    """a log that is given under two source names stops the run before any change comes twice"""
    log = Log()
    for number in (1, 2, 3):
        log.commit(new(number))
    primary, dual = write("primary", log.bytes()), write("dual", b"".join(log.records[2:]))
    stops([1], f"--source=A={primary}", f"--source=B={dual}").says("A and B hold the same log")
    gives([1, 2, 3], f"--source=A={primary}", f"--source=A={dual}")


main()
