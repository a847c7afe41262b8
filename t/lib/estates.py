"""Inputs and descriptions of any size: many databases, files, members or open units."""

import struct

from custdb import new
from dbdsource import cards
from imslog import Log, ebcdic, frame, insert
from weirtest import write


def segment_names(databases, segments):
    """(database, segment) pairs. No two segments share a name."""
    return [(f"DB{d}", f"S{d}X{s}") for d in range(databases) for s in range(segments)]


def databases(count, segments):
    """Writes DBDs of a root and its children, each of 8 bytes, and gives their flags."""
    return ["--dbd=" + str(write(f"{d}.dbd", cards(
        f"DBD NAME=DB{d},ACCESS=HDAM,EXIT=(*,LOG)",
        *(f"SEGM NAME=S{d}X{s},PARENT={f'S{d}X0' if s else 0},BYTES=8" for s in range(segments)),
        "DBDGEN"))) for d in range(count)]


def own_name(database, segment):
    """The insert of a segment that holds its name."""
    return insert(database, segment, ebcdic(segment, 8))


def log_of_each(names, path="logs/1"):
    log = Log()
    for name in names:
        log.commit(own_name(*name))
    return write(path, log.bytes())


def log_files(count, folder="logs", log=None):
    """Each has one unit, which inserts the customer of its number, modulo 10,000."""
    log = log or Log()
    for n in range(count):
        log.commit(new(n % 10_000))
        write(f"{folder}/{n}", frame(log.take()))
    return folder


def open_units(count, committed):
    """A log in which so many units are open at once. Then the last `committed` of them commit."""
    log = Log()
    log.unit().call(new(1))
    call = bytearray(log.take()[0])
    records = bytearray()
    for n in range(1, count + 1):  # As Log would, at a tenth of the cost.
        struct.pack_into(">I", call, 16, n)
        struct.pack_into(">Q", call, len(call) - 8, n)
        records += call
    log.lsn, log.schedule = count + 1, count - committed
    for _ in range(committed):
        log.unit().commit()
    return write("open.log", records + log.bytes())


def routing(names):
    """Arguments that convert an insert of each segment by a script with a rule for each."""
    databases(len({d for d, _ in names}), len(names) // len({d for d, _ in names}))
    lines = ["BEGIN GROUP ALL;", *(f"DESCRIPTION IMSDBD {d[2:]}.dbd AS {d};" for d in dict(names))]
    for database, segment in names:
        lines.append(f"DESCRIPTION COBOL {write(f'{segment}.cpy', f'01 {segment}-NAME PIC X(8).')} "
                     f"AS {segment} FOR SEGMENT {segment} IN DATABASE {database};")
    lines += ["END GROUP;", "DATASTORE cdc:///all OF IMSCDC AS FEED DESCRIBED BY GROUP ALL;",
              "DATASTORE '-' OF JSON AS OUT DESCRIBED BY GROUP ALL;",
              *(f"CREATE PROC P{s} AS SELECT {{ IF {s}-NAME <> 'TEST' {{ REPLICATE(OUT, {s}) }} }} FROM FEED;"
                for _, s in names),
              "PROCESS INTO OUT SELECT { CASE RECNAME(FEED)",
              *(f"WHEN '{s}' {{ CALLPROC(P{s}) }}" for _, s in names), "} FROM FEED;"]
    return ["convert", "--script", write("engine.sqd", "\n".join(lines)), log_of_each(names)]
