#!/usr/bin/python3
"""The shape of a change in JSON, and what each option and rule does to it."""

import hashlib
import hmac
import json
import os
import pathlib
import re
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import model
from extracts import convert, copybook, ebcdic, extract, images, on_every_kernel, script, spelt
from weirtest import equal, main, parse_lines, test, weir, write

VARYING = ["05 N PIC 9", "05 T PIC XX OCCURS 0 TO 3 DEPENDING ON N OF REC", "05 M PIC S9(3) COMP-3"]
VIEWS = ["05 KIND PIC X", "05 AMOUNT PIC S9(3) COMP-3", "05 CODE-NO REDEFINES AMOUNT PIC 99"]
PAIR = ["05 CUST-NAME PIC X(4)", "05 AMT PIC S9V99 COMP-3"]


def run(entries, *records, status=0, **parts):
    return on_every_kernel(script(entries, **parts), *extract(*records), status=status)


@test
def row():
    """A row of an extract is an insert with no database, time or token"""
    line = convert(PAIR, "C1C24040125C").out.decode()
    equal(re.sub(r'"position":"[-0-9A-F]+"', '"position":""', line),
          '{"database":null,"object_name":"REC","change_op":"I","timestamp":null,"uow":null,'
          '"seq":1,"position":"","after_image":{"cust_name":"AB","amt":1.25}}\n')


@test
def fillers():
    """A filler is left out, but not its named children"""
    equal(images(convert(["05 FILLER PIC X", "05 FILLER", "10 A PIC X", "05 FILLER OCCURS 2",
                          "10 K PIC X", "05 G", "10 FILLER PIC X", "05 Z PIC X"],
                         ebcdic("-ABC-Z"))),
          [{"a": "A", "filler": [{"k": "B"}, {"k": "C"}], "g": {}, "z": "Z"}])


@test
def depending():
    """What follows a DEPENDING ON table moves with it, and is invalid when the count is"""
    equal(images(convert(VARYING, "F0123D", "F2C1C1C2C2123C", "F4C1C1C2C2C3C3123C", "40C1")), [
        {"n": 0, "t": [], "m": -123},
        {"n": 2, "t": ["AA", "BB"], "m": 123},
        ({"n": 4, "t": None, "m": None},
         {"after_image.t": "C1C1C2C2C3C3", "after_image.m": "123C"}),
        ({"n": None, "t": None, "m": None},
         {"after_image.n": "40", "after_image.t": "C1", "after_image.m": ""})])


@test
def nested_depending():
    """A table may vary within another, and a count may itself have moved"""
    entries = ["05 A PIC 9", "05 B PIC 9", "05 T OCCURS 1 TO 3 DEPENDING ON A",
               "10 U PIC 9 OCCURS 0 TO 4 DEPENDING ON B", "10 V PIC X", "05 C PIC 9", "05 G",
               "10 W PIC X OCCURS 0 TO 2 DEPENDING ON C"]
    equal(images(convert(entries, ebcdic("2212A3 B1Z"), ebcdic("10A0"))), [
        ({"a": 2, "b": 2, "t": [{"u": [1, 2], "v": "A"}, {"u": [3, None], "v": "B"}], "c": 1,
          "g": {"w": ["Z"]}}, {"after_image.t[1].u[1]": "40"}),
        {"a": 1, "b": 0, "t": [{"u": [], "v": "A"}], "c": 0, "g": {"w": []}}])


@test
def short():
    """A short record lacks the fields past its end; cut text is kept, a cut number invalid"""
    entries = ["05 A PIC XX", "05 G", "10 N PIC 99", "10 T PIC X OCCURS 2", "05 Z PIC X"]
    equal(images(convert(entries, *(ebcdic("AB12CDE"[:size]) for size in range(1, 7)))), [
        {"a": "A"}, {"a": "AB"}, ({"a": "AB", "g": {"n": None}}, {"after_image.g.n": "F1"}),
        {"a": "AB", "g": {"n": 12}}, {"a": "AB", "g": {"n": 12, "t": ["C"]}},
        {"a": "AB", "g": {"n": 12, "t": ["C", "D"]}}])


@test
def views():
    """A view that does not fit is null, and is invalid only when no view of those bytes fits"""
    equal(images(convert(VIEWS, "C1123C", "C1F1F2", "C14040")), [
        {"kind": "A", "amount": 123, "code_no": None}, {"kind": "A", "amount": None, "code_no": 12},
        ({"kind": "A", "amount": None, "code_no": None},
         {"after_image.amount": "4040", "after_image.code_no": "4040"})])
    convert(VIEWS, "C1123C", "C1F1F2", flags=["--strict"])

    entries = ["05 T OCCURS 2", "10 N PIC 9 OCCURS 2", "10 X REDEFINES N PIC X",
               "10 FILLER REDEFINES N PIC XX"]
    equal(images(convert(entries, ebcdic("A12B"))), [
        ({"t": [{"n": [None, 1], "x": "A"}, {"n": [2, None], "x": "2"}]},
         {"after_image.t[1].n[1]": "C2"})])


@test
def chosen_views():
    """A view that a field chooses is the only one shown, and has no excuse"""
    rules = """INVALID FEED.ALLNUM SETNULL;
               REDEFINE AMOUNT WHEN KIND = 'A'; REDEFINE CODE-NO WHEN KIND = 'B', 'C';"""
    equal(images(run(VIEWS, "C1123C", "C3F1F2", "C1F1F2", "C4F1F2", rules=rules)), [
        {"KIND": "A", "AMOUNT": 123}, {"KIND": "C", "CODE-NO": 12},
        ({"KIND": "A", "AMOUNT": None}, {"after_image.AMOUNT": "F1F2"}), {"KIND": "D"}])


@test
def replaced_views():
    """An INVALID rule leaves alone a view that is merely the wrong one"""
    equal(images(run(VIEWS, "C1F1F2", "C14040", rules="INVALID FEED.ALLNUM SETZERO;")), [
        {"KIND": "A", "AMOUNT": None, "CODE-NO": 12}, {"KIND": "A", "AMOUNT": 0, "CODE-NO": 0}])


@test
def invalid_actions():
    """Each INVALID action gives its value, and only null is listed as invalid"""
    for action, value in {"SETZERO": Decimal("0.00"), "SET '-1.5'": Decimal("-1.50"),
                          "KEEP": "4B40",
                          "SET 'n\"a'": 'n"a', "SETSPACE": "  "}.items():
        (image,) = images(run(PAIR, "C1C240404B40", rules=f"INVALID AMT {action};"))
        equal(repr(image), repr({"CUST-NAME": "AB  ", "AMT": value}), action)
    equal(images(run(["05 N PIC 999"], ebcdic("N/A"), rules="INVALID N KEEP;")), [{"N": "N/A"}])


@test
def stop():
    """With no rule, the first bad value stops the run, naming the field, bytes and position"""
    result = run(PAIR, "C1C24040125C", "C1C240404B40", "C1C24040125C", status=1)
    equal(len(result.changes), 1)
    position = convert(PAIR, "C1C24040125C", "C1C240404B40").changes[1]["position"]
    result.says("AMT", "X'4B40'", position, "rec.cpy:")


@test
def exception():
    """EXCEPTION sends the whole change to the reject store, with its bytes"""
    stores = """DATASTORE bad.jsonl OF JSON AS BAD DESCRIBED BY REC;
                DATASTORE '-' OF JSON AS OUT DESCRIBED BY REC EXCEPTION BAD;"""
    result = run(PAIR, "C1C240404B40", "C3C44040125C", rules="INVALID AMT EXCEPTION;",
                 stores=stores)
    equal([image["CUST-NAME"] for image in images(result)], ["CD  "])
    (rejected,) = parse_lines(pathlib.Path("bad.jsonl").read_bytes())
    equal(rejected["invalid"], {"after_image.AMT": "4B40"})


@test
def pseudo_null():
    """Under PSEUDO NULL, low-values are null and not invalid, but a binary zero is 0"""
    entries = [*PAIR, "05 B PIC S9(4) COMP", "05 F COMP-1"]
    equal(images(run(entries, bytes(12), b"\0\xC1" + bytes(10))), [
        {"CUST-NAME": None, "AMT": None, "B": 0, "F": 0},
        {"CUST-NAME": "\0A\0\0", "AMT": None, "B": 0, "F": 0}])
    run(entries, bytes(12), options="PSEUDO NULL = NO", status=1).says("X'0000'")


@test
def options():
    """Tags, names, trimming and quoting follow the script's options"""
    (change,) = run(PAIR, "C1C24040125C", options="""CDCOP('a"','b','c'), NAMESPACE 'x.y',
        METADATA (seq AS n, change_op, alias, stck), USE AVRO COMPATIBLE NAMES,
        STRIP TRAILING SPACES, QUOTE DECIMALS""").changes
    equal(list(change.items()), [("n", 1), ("change_op", 'a"'), ("alias", "REC"), ("stck", None),
                                 ("namespace", "x.y"),
                                 ("after_image", {"cust_name": "AB", "amt": "1.25"})])
    (change,) = spelt(run(["05 A PIC X", "05 A PIC X"], "C1C2"))
    equal(change["after_image"], {"A": "A", "A_2": "B"})


@test
def output_page():
    """In another code page, what has no code there is an escape, and nothing is lost"""
    for ccsid, codec in {819: "latin-1", 1140: "cp1140", 500: "cp500"}.items():
        result = run(["05 T PIC N(4)"], "é€😀".encode("utf-16-be"),
                     options=f"APPLICATION ENCODING SCHEME = {ccsid}")
        line = result.out.decode(codec)
        assert line.endswith("}\n") and "é" in line and ("€" in line) == (ccsid == 1140), line
        equal(json.loads(line)["after_image"], {"T": "é€😀"})


@test
def concealed():
    """A field can be dropped, masked or hashed, and its bytes then show in no list or message"""
    key = b"sixteen bytes or more"
    entries = ["05 GONE PIC X", "05 CARD PIC X(8)", "05 PIN PIC 9(4)", "05 WHO PIC X(4)"]
    parts = {"options": f"HASH KEY FILE {write('key', key)}",
             "rules": "DROP GONE; MASK CARD KEEP 4, PIN; HASH WHO;"}
    digest = hmac.new(key, "Zoé".encode(), hashlib.sha256).hexdigest().upper()
    equal(images(run(entries, ebcdic("Xé23456  1234Zoé "), **parts)),
          [{"CARD": "**3456", "PIN": "****", "WHO": digest}])

    bad = ebcdic("X123456  12X4Zoé ")
    assert "F1F2" not in run(entries, bad, status=1, **parts).says("PIN", "concealed").err
    parts["rules"] += "INVALID PIN SETNULL;"
    equal(run(entries, bad, **parts).changes[0]["invalid"], {"after_image.PIN": "********"})


def three_levels(exit_options, *root_entries):
    """Flags for a root with a 4-byte key, an unkeyed child, and a grandchild."""
    statements = [f"DBD NAME=DB,ACCESS=HIDAM,EXIT=(*,{exit_options},LOG)",
                  "SEGM NAME=TOP#1,PARENT=0,BYTES=6",
                  "FIELD NAME=(TOPKEY,SEQ,U),START=2,BYTES=4,TYPE=C",
                  "SEGM NAME=MID,PARENT=TOP#1,BYTES=1",
                  "FIELD NAME=M,START=1,BYTES=1,TYPE=C", "SEGM NAME=LOW,PARENT=MID,BYTES=2",
                  "FIELD NAME=(L,SEQ,U),START=1,BYTES=2,TYPE=C", "DBDGEN"]
    dbd = write("db.dbd", "".join(f"         {statement}\n" for statement in statements))
    return [f"--dbd={dbd}", f"--copybook=TOP#1={copybook(*root_entries)}", "--ccsid=37"]


def database(exit_options, *root_entries):
    """Each change of a simulated log of those, beside what Weir makes of it."""
    flags = three_levels(exit_options, *root_entries)
    weir("simulate", *flags, "--changes=200", "--to=db.log")
    logged = [change for unit in model.merged_units({"": "db.log"}) for change in unit.changes]
    return list(zip(logged, on_every_kernel(*flags, "db.log").changes, strict=True))


def key_text(change, start, end):
    return change.key[start:end].decode("cp037").rstrip(" ")


@test
def parent_keys():
    """A parent's key is the copybook's fields that make it up, or else the DBD's key field"""
    split = ["05 A PIC X", "05 G", "10 K PIC X", "05 H", "10 K PIC XXX", "10 Z PIC X"]
    for entries, key in [(split, lambda c: {"k": key_text(c, 0, 1), "k_2": key_text(c, 1, 4)}),
                         (["05 A PIC XX", "05 B PIC X(4)"],
                          lambda c: {"topkey": key_text(c, 0, 4)})]:
        pairs = database("KEY,DATA", *entries)
        equal({logged.segment for logged, _ in pairs}, {"TOP#1", "MID", "LOW"})
        for logged, change in pairs:
            wanted = {"TOP#1": None, "MID": {"top_1": key(logged)},
                      "LOW": {"top_1": key(logged), "mid": {}}}
            equal(change.get("parent_key"), wanted[logged.segment])


@test
def no_data():
    """Under NODATA an image holds just the key's fields, in their groups"""
    pairs = database("KEY,NODATA,NOCASCADE", "05 G", "10 A PIC X", "10 K PIC X(4)", "05 Z PIC X")
    names = {"I": ["after_image"], "U": ["after_image", "before_image"], "D": ["before_image"]}
    equal({change["change_op"] for _, change in pairs}, set(names))
    for logged, change in pairs:
        image = {"TOP#1": {"g": {"k": key_text(logged, 0, 4)}}, "MID": {},
                 "LOW": {"l": key_text(logged, 4, 6)}}
        equal({name: value for name, value in change.items() if name.endswith("_image")},
              dict.fromkeys(names[change["change_op"]], image[logged.segment]))


def bodies(exit_options, *calls):
    """What follows the position in each line, as it is spelt."""
    flags = three_levels(exit_options, "05 A PIC 9", "05 K PIC X(4)", "05 Z PIC X")
    log = imslog.Log()
    log.commit(*calls)
    lines = on_every_kernel(*flags, write("db.log", log.bytes())).out.decode().splitlines()
    return [re.sub(r'.*"position":"[^"]*",', "", line) for line in lines]


@test
def paths():
    """A path holds each ancestor's own image, root first, and names its invalid fields"""
    def low(top, mid):
        return imslog.insert("DB", "LOW", ebcdic("L1"),
                             path=[("TOP#1", ebcdic(top)), ("MID", ebcdic(mid))])

    equal(bodies("NOKEY,DATA,PATH", low("1KEY1Z", "M"), low("?KEY2Y", "N"),
                 imslog.insert("DB", "TOP#1", ebcdic("3KEY3X"))), [
        '"path":{"top_1":{"a":1,"k":"KEY1","z":"Z"},"mid":{"m":"M"}},"after_image":{"l":"L1"}}',
        '"path":{"top_1":{"a":null,"k":"KEY2","z":"Y"},"mid":{"m":"N"}},"after_image":{"l":"L1"},'
        '"invalid":{"path.top_1.a":"6F"}}',
        '"after_image":{"a":3,"k":"KEY3","z":"X"}}'])


@test
def cascades():
    """A cascade is marked, and shows only what its own options log, between direct deletes"""
    key = ebcdic("KEY1L1")
    direct = imslog.delete("DB", "LOW", ebcdic("L1"), key=key,
                           path=[("TOP#1", ebcdic("1KEY1Z")), ("MID", ebcdic("M"))])
    parents = '"parent_key":{"top_1":{"k":"KEY1"},"mid":{}},'
    path = '"path":{"top_1":{"a":1,"k":"KEY1","z":"Z"},"mid":{"m":"M"}},'
    image = '"before_image":{"l":"L1"}}'
    equal(bodies("KEY,DATA,PATH,(CASCADE,KEY,NODATA,NOPATH)", direct,
                 imslog.delete("DB", "LOW", None, cascade=True, key=key), direct),
          [parents + path + image, '"cascade":true,' + parents + image, parents + path + image])


@test
def clock_tags():
    """The time has the digits that are asked for, and IMAGE leaves out the other image"""
    database("KEY,DATA", "05 A PIC X(6)")
    logged = [change for unit in model.merged_units({"": "db.log"}) for change in unit.changes]
    for digits in (0, 3, 6):
        source = write("db.sqd", f"""
            OPTIONS METADATA (timestamp, stck), ISO8601 PRECISION {digits}, IMAGE (AFTER);
            DESCRIPTION IMSDBD db.dbd AS DB;
            DATASTORE cdc:///db OF IMSCDC AS FEED DESCRIBED BY DB ACCEPT ALL;
            DATASTORE '-' OF JSON AS OUT DESCRIBED BY DUMMY;
            PROCESS INTO OUT SELECT {{ REPLICATE(OUT) }} FROM FEED;""")
        changes = weir("convert", f"--script={source}", "db.log").changes
        equal([(c["timestamp"], c["stck"], "before_image" in c) for c in changes],
              [(model.timestamp(c.stck)[:20 + digits].rstrip(".") + "Z", f"{c.stck:016X}", False)
               for c in logged])


main()
