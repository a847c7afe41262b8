#!/usr/bin/python3
"""Log files as they reach Linux: framings, order, overlaps, gaps and ruined transfers."""

import gzip
import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from custdb import gives, new, stops
from imslog import SECOND, START, Log, ebcdic, frame
from weirtest import main, test, write

ALL = list(range(100))


def records(**how):
    """Four records for each unit, of which the third commits it."""
    log = Log(**how)
    for n in ALL:
        log.filler(size=n * 3)
        log.commit(new(n))
        log.padding()
    return log.records


@test
def framings():
    """every framing is recognised, in a file and in a pipe, and may also be named"""
    for framing, block_bytes in [("rdw", 0), ("len4", 0), ("bdw", 400), ("bdw", 32760),
                                 ("bdw", 100_000)]:
        data = frame(records(), framing, block_bytes)
        gives(ALL, data)
        gives(ALL, "-", stdin=data)
        gives(ALL, "--framing", framing, data)
    stops([], "--framing", "len4", frame(records())).says("--framing")


@test
def overlong_record():
    """under len4 a record of over 65,535 bytes is refused wherever it lies, and one of that size is read"""
    for lead in range(7, 12):
        for size, outcome in (65535, gives), (65536, stops):
            log = Log()
            log.filler(lead, size=60_000)
            log.commit(new(1))
            log.filler()
            data = frame(log.records, "len4")
            last = log.records[-1]
            data = data[:-len(last)] + (size - 4).to_bytes(4, "big") + last[4:-16].ljust(size - 20) + last[-16:]
            outcome([1], data)


@test
def published_block():
    """a block of 32,034 bytes whose first record has 1,142 is read as such"""
    log = Log()
    log.filler(size=1142 - 22)
    log.commit(new(1))
    log.filler(size=32034 - 4 - len(log.bytes()) - 22)
    gives([1], bytes.fromhex("7D220000 04760000") + log.bytes()[4:])


@test
def order_and_overlaps():
    """files are ordered by content, and overlaps of any shape double nothing"""
    r = records(lsn=2**32 - 50)
    gives(ALL, frame(r[201:]), frame(r[50:300], "bdw"), frame(r[:102], "len4"), frame(r[60:70]),
          frame(r), b"")
    gives(ALL, frame(r[250:]), "-", stdin=frame(r[:200] + r[100:260]))
    gives(ALL, frame(r[:100] + r[200:]), frame(r[90:210]))


@test
def overlap_of_decades():
    """an overlap with a pipe is known, though a wrong clock makes the log span 70 years"""
    log = Log()
    for n in range(6):
        log.commit(new(n))
        log.clock = (log.clock + (n == 0) * 70 * 365 * 86400 * SECOND) % 2**64
    gives(list(range(6)), frame(log.records[4:]), "-", stdin=frame(log.records[:10]))


@test
def clock_set_back():
    """LSNs order the files when the clock was set back between them"""
    log = Log(lsn=500)
    files = []
    for n in range(4):
        log.commit(new(n))
        files.append(frame(log.take()))
        log.clock -= 3600 * SECOND * (n == 1)
    gives([0, 1, 2, 3], *reversed(files))


@test
def ambiguous_order():
    """a later cold start whose LSNs could lead up to the oldest log stops the run before any change"""
    for new_files, set_back in [(1, 0), (1, 30), (2, 0), (2, 30)]:
        log = Log(lsn=2 + 2 * new_files)
        log.commit(new(1))
        log.clock += 60 * SECOND
        log.close()
        old = frame(log.take())
        log.clock -= set_back * SECOND
        log.cold_start()
        files = []
        for n in range(new_files):
            log.commit(new(2 + n))
            files.append(frame(log.take()))
        later = list(range(2, 2 + new_files))
        stops([], old, *files).says("1.log: ", "ambiguous", "0.log", f"LSN {2 + 2 * new_files}")
        gives([1], old)
        gives(later, *files)
        gives([*later, 1], b"".join([*files, old]))


@test
def unseen():
    """a record with a known LSN and another clock is no overlap"""
    r = records()
    other = records(clock=START + 1)
    stops(ALL, frame(r), frame(other[100:200])).says("never seen", "LSN 101")
    stops(ALL, frame(r), frame(r[100:150] + other[150:151] + r[151:200])).says("LSN 151")


@test
def gaps():
    """a gap between files or inside one stops the run, unless the source is filtered"""
    r = records()
    for files in ([frame(r[:40]), frame(r[80:])], [frame(r[:40] + r[80:])]):
        stops(ALL[:10], *files).says("LSNs 41 to 80 are missing", "--filtered")
        gives(ALL[:10] + ALL[20:], "--filtered", *files)
    later_run = records(clock=START + SECOND)
    stops(ALL, frame(r), frame(later_run[8:])).says("goes back from 400")


@test
def cut():
    """a cut file stops the run at its last whole unit, unless another copy has the rest"""
    r = records()
    for framing in ("rdw", "bdw", "len4"):
        short = frame(r[:43], framing)[:-5]
        stops(ALL[:10], short).says("0.log: byte", "is cut")
        stops(ALL[:10], "--filtered", short, frame(r[43:])).says("is cut")
        stops(ALL[:10], "-", stdin=short).says("standard input", "is cut")
        gives(ALL, short, frame(r[30:]))
        gives(ALL, short, frame(r[1:43], framing)[:-5], frame(r[42:]))
    stops([], r[0][:10]).says("is cut")


@test
def damaged():
    """a damaged length is named by its offset"""
    r = records()
    stops(ALL[:10], frame(r[:40] + [b"\x00\x05\x00\x00"] + r[40:])).says(
        f"byte {len(frame(r[:40]))}", "the word here is not a valid record length")
    block = bytearray(frame(r[:8], "bdw"))
    block[4 + len(r[0]) + 2] = 1
    stops([], bytes(block)).says(f"byte {4 + len(r[0])}")


@test
def stale_olds():
    """an OLDS ends where blocks from its earlier use begin"""
    earlier = records(lsn=1000, clock=START - SECOND)
    r = records(lsn=5000)
    for framing in ("rdw", "bdw"):
        gives(ALL, frame(r[:200], framing) + frame(earlier[300:], framing),
              frame(r[200:])).says("OLDS")


@test
def ruined_transfers():
    """text mode, lost lengths, containers and an RLDS each get a message that says what to do"""
    r = records()
    recovery = Log()
    for _ in range(50):
        recovery.unit().sync_point(0x50, 0x50)
        recovery.lsn += 2
        recovery.unit().commit()
    for data, *phrases in [
        (b"\r\n".join(x[4:].decode("cp037").encode("latin-1") for x in r), "text mode", "binary"),
        (frame(r).decode("cp037").encode(), "text mode"),
        (frame(r, "bare"), "lost the record lengths", "quote site rdw"),
        (frame(r[1:], "bare"), "lost the record lengths"),
        (b"\x60\xE0" + ebcdic("INMR01") + bytes(72), "XMIT", "RECEIVE"),
        (bytes.fromhex("0501 7FF4 0400 7FF8 00007FF4") + bytes(range(256)) * 4, "AMATERSE"),
        (gzip.compress(frame(r)), "gzip"),
        (b"* As after --dbd *.dbd\n DBD NAME=A\n DBDGEN\n", "DBD source", "its own --dbd"),
        (recovery.bytes(), "RLDS", "SLDS"),
        (frame(recovery.records[:6]), "RLDS"),
        (b"\x00\x24\x00\x00".join([b""] + [ebcdic("A ROW", 32)] * 9), "flat extract"),
    ]:
        stops([], data).says(*phrases)


@test
def not_text():
    """neither random bytes nor a filtered log with ASCII data is taken for a text-mode transfer"""
    noise = b"\xFF" * 4 + random.Random(1).randbytes(60_000).replace(b"@", b"A") + b"  x  x  "
    stops([], noise).says("no valid record length")
    log = Log()
    for n in (1, 2, 3):
        log.add(b"\x01\x81" + b"a message from the web".ljust(1000))
        log.lsn += 5
        log.commit(new(n))
    gives([1, 2, 3], log.bytes(), "--filtered")


@test
def no_capture():
    """a log with no X'99' records gets a warning about EXIT="""
    log = Log()
    log.filler(10)
    gives([], log.bytes()).says("EXIT=")


@test
def many_files():
    """a folder of thousands of files is read in order, with few descriptors"""
    log = Log()
    for n in range(3000):
        log.commit(new(n))
        write(f"logs/{n * 7919 % 3001}", frame(log.take()))
    os.mkdir("logs/folder")
    gives(list(range(3000)), "logs")


main()
