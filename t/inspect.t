#!/usr/bin/python3
"""weir inspect: summaries, dumps, damaged input, and a report that gives nothing away."""

import base64
import os
import pathlib
import random
import struct
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import custdb
import imslog
from imslog import Log, delete, ebcdic, frame, insert, replace
from simulation import simulate
from weirtest import SEED, corpus, equal, main, parse_json, test, weir, write

FRAMINGS = ("rdw", "bdw", "len4")


def summary(*arguments, **how):
    return parse_json(weir("inspect", "--json", *arguments, **how).out)


def dump(*arguments, **how):
    return weir("inspect", "--json", *arguments, **how).changes


def field(record, name):
    return next(f for f in record["fields"] if f["name"] == name)


def causes(found):
    return [p["cause"] for p in found["problems"]]


def row(n=1):
    return insert("CUSTDB", "CUSTOMER", ebcdic(f"{n:04}JONES", 20), key=ebcdic(f"{n:04}"))


def plain_log(units, **layout):
    log = Log(**layout)
    for n in range(units):
        log.filler()
        log.commit(row(n))
    return log


@test
def summarises():
    """the summary has the range, types, changes and outcomes of a log, in any framing"""
    log = Log(lsn=100, offset_at=38, offset_base=4, token_at=22)
    log.commit(row(), replace("CUSTDB", "CUSTOMER", b"ab", b"cd"), delete("ACCTDB", "CARD", b"x"))
    log.unit().call(row(), cuts=[10, 70]).abort()
    unit = log.unit().call(row())
    unit.sets("SP01")
    unit.call(row()).call(row()).rols("SP01")
    unit.commit(fast_path=True)
    left = log.unit().call(row())
    last = left.prepare()
    for framing in FRAMINGS:
        found = summary("-", stdin=log.bytes(framing))
        equal(found["files"], [{"file": found["files"][0]["file"], "kind": "log", "framing": framing,
                                "bytes": len(log.bytes(framing)), "records": 16, "skipped_bytes": 0}])
        got = found["log"]
        equal([got[k] for k in ("first_lsn", "last_lsn", "first_time", "last_time")],
              [100, 115, "2024-03-01T12:00:00.000000Z", imslog.iso(last)])
        equal({t["code"]: t["records"] for t in got["record_types"]},
              {"3730": 1, "3801": 1, "5611": 1, "5937": 1, "9904": 10, "9930": 1, "9934": 1})
        equal([list(s.values()) for s in got["segments"]],
              [["ACCTDB", "CARD", 0, 0, 1], ["CUSTDB", "CUSTOMER", 6, 1, 0]])
        equal(got["changes"], dict(committed=4, aborted=1, unresolved=0, open=1, rolled_back=2))
        equal(got["units"], dict(committed=2, aborted=1, unresolved=0, open=1, committed_partial=0))
        equal([(u["token"], u["first_lsn"], u["prepared"]) for u in got["open_units"]],
              [(left.token.hex().upper(), 114, True)])
        equal([got["learned"][k] for k in ("data_offset_at", "data_offset_base", "commit_token_at",
                                           "physical_function_at")], [38, 4, 22, 44])
        equal(found["problems"], [])
    text = " ".join(weir("inspect", write("a", log.bytes())).out.decode().split())
    assert "CUSTDB CUSTOMER 6 1 0" in text and "Fast Path commit" in text, text
    assert "JONES" not in text


@test
def agrees_with_simulator():
    """its counts are the simulator's, over many files and layouts, and for a batch job"""
    for seed in range(SEED, SEED + 6):
        batch = ["--batch"] * (seed % 3 == 0)
        made = simulate(f"--to={seed}/", f"--seed={seed}", "--changes=2000", "--file-size=200K",
                        f"--framing={FRAMINGS[seed % 3]}", "--split=30", *batch)
        found = summary(f"{seed}", *batch)
        changes, units = found["log"]["changes"], found["log"]["units"]
        equal([changes["committed"], units["committed"], changes["aborted"] + changes["rolled_back"],
               units["aborted"], units["open"], found["problems"]],
              [made.committed_changes, made.committed_units, made.aborted_changes,
               made.aborted_units, 0, []])


def agrees_with_convert(log, delivered):
    custdb.gives(delivered, log.bytes())
    found = summary(write("log", log.bytes()))
    equal(found["log"]["changes"]["committed"], len(delivered))
    equal([p["cause"] for p in found["problems"] if p["kind"] != "note"], [])


@test
def decides_as_convert_does():
    """many savepoints, a token used again and a unit in doubt at a cold start end as in convert"""
    log = Log()
    unit = log.unit().call(custdb.new(1))
    for n in range(64):
        unit.sets(str(n))
    unit.call(custdb.new(2)).rols("0")
    unit.commit()
    agrees_with_convert(log, [1])

    log = Log()
    lost = log.unit().call(custdb.new(1), flags=imslog.ERROR_LOG)
    log.unit(lost.token).call(custdb.new(2)).commit()
    agrees_with_convert(log, [2])

    for start in (lambda unit: unit.sync_point(0x56, 0x07), lambda unit: unit.sets("A")):
        log = Log(lsn=900)
        log.unit().call(custdb.new(1)).prepare()
        log.close()
        log.cold_start()
        same_token = log.unit()
        start(same_token)
        same_token.commit()
        log.commit(custdb.new(2))
        agrees_with_convert(log, [2])


@test
def orders_files():
    """files are ordered by content, an overlap doubles nothing, and a gap is placed"""
    records = plain_log(20).records
    for name, part in dict(c=records[:20], b=records[10:30], a=records[36:]).items():
        write(f"logs/{name}", frame(part))
    found = summary("logs")
    equal([f["file"] for f in found["files"]], ["logs/c", "logs/b", "logs/a"])
    equal([found["log"]["repeated_records"], found["log"]["units"]["committed"]], [10, 18])
    equal([(g["file"], g["offset"], g["after_lsn"], g["before_lsn"]) for g in found["log"]["gaps"]],
          [("logs/a", 0, 30, 37)])


@test
def lists_holes():
    """every hole that convert would stop at is listed, with its LSN"""
    log = Log()
    partial = log.unit()
    partial.has_calls = True
    partial.call(row()).commit()
    log.unit().call(row(), flags=imslog.ERROR_LOG).commit()
    cut = log.unit()
    cut.piece(row()[:60], imslog.FIRST)
    cut.commit()
    unset = log.unit().call(row())
    unset.rols("NONE")
    unset.commit()
    twice = log.unit().call(row())
    twice.abort()
    twice.commit()
    found = summary(write("a", log.bytes()))
    equal([(p["lsn"], p["kind"]) for p in found["problems"]], [(n, "hole") for n in (2, 4, 6, 9, 12)])
    for cause, word in zip(causes(found), ("beginning", "ERROR_LOG", "piece", "ROLS", "aborted")):
        assert word in cause, cause


@test
def goes_on_past_damage():
    """after a bad length, an unreadable call or a ruined start, the rest is still counted"""
    log = plain_log(3000)
    for framing in FRAMINGS:
        data = bytearray(log.bytes(framing))
        at = data.index(log.records[301][4:]) - 4
        data[at:at + 4] = b"\xFF" * 4
        data[data.index(ebcdic("CUSTDB"), 500000)] = 0
        found = summary(write("a", data[:-5]), status=1)
        damage = [p for p in found["problems"] if p["kind"] == "damage"]
        equal([damage[0]["offset"], len(damage)], [at, 3])
        assert "CAPD" in damage[1]["cause"] and "cut" in damage[2]["cause"], damage
        lost = 3000 - found["log"]["changes"]["committed"]
        assert lost == 3 or (framing == "bdw" and lost < 25), lost

        write("b", b"\xFF" * 200001 + log.bytes(framing))
        equal(summary("b", status=1)["files"][0]["kind"], "unknown")
        assert summary("b", "--framing", framing, status=1)["log"]["units"]["committed"] > 2975


@test
def carddemo():
    """the real CardDemo unload has 22 roots and 202 children, as its trailer says"""
    path = corpus("carddemo/ims/AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat")
    equal([list(s.values())[1:] for s in summary(path)["unloaded_segments"]],
          [["PAUTSUM0", 1, 22, 22, 100, 100], ["PAUTDTL1", 2, 202, 202, 200, 200]])
    (root,) = dump("--record=2", path)
    data = field(root, "segment data")
    equal([root["offset"], data["offset"], data["hex"][:12]], [0x58, 0x27, "00000000001C"])


@test
def unload_against_trailer():
    """an unload that lacks a row or its trailer is found out"""
    records = imslog.unload([("ROOT", 1), ("KID", 2)], [("ROOT", b"abc"), ("KID", b"de")] * 5)
    found = summary(write("a", frame(records[:2] + records[3:])), status=1)
    equal([(s["rows"], s["trailer_rows"]) for s in found["unloaded_segments"]], [(5, 5), (4, 5)])
    equal(causes(summary(write("a", frame(records[:-1])), status=1)),
          ["the unload is cut: it has no trailer"])


@test
def dumps_vectors():
    """a replace and a SETS are annotated field by field, with guesses marked"""
    call, sets = dump("--dump", write("a", imslog.REPLACE_RECORD + imslog.SETS_RECORD))
    equal([call["lsn"], call["time"], call["code"]], [35, "2010-06-24T08:35:01.411184Z", "9904"])
    elements = ("CAPD", "DBD version", "concatenated key", "CAPD_DATA", "segment data", "before image")
    equal([f["offset"] for f in call["fields"] if f["name"] in elements],
          [0x4C, 0x80, 0x86, 0x8E, 0xB6, 0xC7, 0xEF])
    equal([f["text"] for f in call["fields"] if f["name"] == "contents"],
          ["V1", "0001", "0001JONES".ljust(20), "SMITH"])
    equal([(field(call, name)["value"], "unconfirmed" in field(call, name))
           for name in ("database", "offset in the segment", "offset of the elements", "user")],
          [("CUSTDB  ", False), ("4", False), ("76", True), ("USER1   ", True)])
    equal(field(call, "not understood")["hex"], "0100000000000000")
    equal("".join(f["hex"] for f in sets["fields"]), imslog.SETS_RECORD.hex().upper())
    equal(field(sets, "savepoint")["value"], "SP01")
    assert b"E2D4C9E3 C8" in weir("inspect", "--lsn=35", "a").out


@test
def chooses_records():
    """records are chosen by number, LSN, code and token, and a split call is shown joined"""
    log = plain_log(3, lsn=101)
    unit = log.unit().call(row(7), cuts=[30])
    write("a", log.bytes())
    for flags, lsns in [(["--record=2-3"], [102, 103]), (["--lsn=0x6E-"], [110, 111]),
                        (["--code=37"], [103, 106, 109]), (["--code=9904", "--lsn=1-105"], [102, 105]),
                        ([f"--token={unit.token.hex()}"], [110, 111])]:
        equal([r["lsn"] for r in dump(*flags, "a")], lsns)
    equal(field(dump("--lsn=111", "a")[0], "contents")["text"], "0007")
    for flag in ("--record=3-1", "--lsn=x", "--code=9", "--token=C9"):
        weir("inspect", flag, "a", status=2).says(flag.split("=")[0])
    weir("inspect", status=2)
    weir("inspect", "missing", status=1).says("missing")


def secret_inputs(rng):
    """A log and an unload of one fixed structure, in which all else is drawn from `rng`."""
    secrets = []

    def name(size=8):
        secrets.append(ebcdic("".join(rng.choices("BHJKMQVWXYZ", k=size))))
        return secrets[-1].decode("cp037")

    def data(size=24):
        secrets.append(bytes(rng.sample(range(0x61, 0xC0), size)))
        return secrets[-1]

    log = Log(name(), clock=imslog.START + rng.randrange(2**44), lsn=rng.randrange(2**30, 2**31))
    database, parent, child = name(), name(), name()
    for compress in (False, True):
        more = dict(key=data(), version=name(), exit_name=name(), path=[(parent, data())],
                    twin=data(), compress=compress, capd_gap=data(8))
        unit = log.unit(ebcdic(log.name) + data(8))
        unit.call(replace(database, child, data(), data(), **more))
        unit.sets(name(4))
        unit.call(insert(database, child, data(), **more), cuts=[20, 150])
        unit.call(delete(database, child, data(), **more) + imslog.element(0x44, data()))
        unit.call(data(60))
        unit.call(insert(database, child, data())[:-3])
        unit.call(insert(database, child, data()) + b"\x10\x00\x00\x02" + data())
        for code in (0x01, 0x03, 0x07, 0x08, 0x16, 0x41, 0x50, 0xA0):
            log.add(bytes([code]) + data(60))
        log.add(b"\x99\x77" + data(60))
        unit.sync_point(0x37, 0x30, data())
    log.unit(ebcdic(log.name) + data(8)).call(insert(database, child, data()))
    header = {ebcdic("CUSTPSB CUSTTRN USER1", 24): ebcdic(name() + name() + name())}
    records = [r.replace(*next(iter(header.items()))) for r in log.records]
    short = struct.pack(">H", len(records[9]) - 20) + records[9][2:]  # Its suffix is now data.
    unload = imslog.unload([(parent, 1), (child, 2)], [(parent, data()), (child, data())] * 3)
    files = [frame(records), frame(records[:9] + [short] + records[10:]),
             frame(records[:12]) + data() + frame(records[12:]), frame(unload),
             frame(unload[:4]) + data() + frame(unload[4:]), data(90)]
    return [write(f"{name()}.dat", contents) for contents in files], secrets


def reports(paths):
    return [(result.out + result.err.encode())
            for path in paths for flags in ([], ["--json"], ["--dump"])
            for result in [weir("inspect", "--report", *flags, path, status=None)]]


@test
def report_keeps_secrets():
    """a report is the same whatever the data, keys, names, tokens and times, so holds none"""
    paths, secrets = secret_inputs(random.Random(SEED))
    first = reports(paths)
    equal(reports(secret_inputs(random.Random(SEED + 1))[0]), first, "reports")

    def leaked(output):
        packed = output.replace(b" ", b"")
        parts = [s[at:at + 4] for s in secrets for at in range(len(s) - 3)]
        return [p for p in parts for form in (p, p.decode("cp037").encode())
                for code in (form, form.hex().encode(), form.hex().upper().encode(),
                             base64.b64encode(form + b"..")[:5]) if code in packed]

    equal(leaked(b"".join(first)), [])
    assert len(leaked(weir("inspect", "--dump", paths[0], status=1).out)) > 500


@test
def report_shows_layout():
    """a report places the elements, functions and tokens of a layout that Weir cannot read"""
    log = Log(offset_at=40, offset_base=6, token_at=30)
    unit = log.unit()
    capd = bytes(52) + ebcdic("ISRT")
    unit.call(imslog.element(imslog.CAPD, capd) + imslog.element(imslog.SEGMENT, b"secret"))
    unit.sync_point(0x37, 0x01)
    log.filler(3)
    call, sync = summary("--report", write("a", log.bytes()), status=1)["samples"]
    assert "CAPD" in call["fault"]
    equal([field(call, name)["offset"] for name in
           ("CAPD", "> a DL/I function", "> a halfword equal to the offset of the elements, less 6")],
          [76, 52, 40])
    equal(field(sync, "> the token of an open unit")["offset"], 30)


@test
def survives_anything():
    """damaged and random input gives a finding, never a crash"""
    rng = random.Random(SEED)
    simulate("--to=log", "--unload=unload", "--roots=5", "--changes=40", "--split=40", "--other=5")
    sound = [pathlib.Path(name).read_bytes() for name in ("log", "unload")]
    sound += [plain_log(20).bytes(framing) for framing in FRAMINGS]
    for turn in range(30):
        for n in range(8):
            data = bytearray(rng.choice(sound))
            for _ in range(rng.choice((1, 10, 200))):
                at = rng.randrange(len(data))
                data[at:at + rng.choice((1, 1, 1, 1, 2, 40))] = [rng.choice((0, 4, 16, at % 256))]
            write(f"in/{n}", data if n else rng.randbytes(rng.randrange(300)))
        flags = rng.choice(([], ["--dump"], ["--report"], ["--report", "--dump"]))
        framing = [f"--framing={FRAMINGS[turn % 3]}"] * (turn % 2)
        result = weir("inspect", "in", *flags, *framing, *["--json"] * (turn % 5 == 0), status=None)
        assert result.status in (0, 1), result.err


main()
