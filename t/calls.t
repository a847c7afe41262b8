#!/usr/bin/python3
"""X'9904' records in every form, and those that must be refused."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from custdb import convert, customer, gives, new, note, stops
import imslog
from imslog import (FIRST, LAST, SEGMENT, Log, change, delete, ebcdic, element, insert, iso,
                    replace, stck)
from weirtest import equal, main, test

KEY = ebcdic("0001")


def changes_of(*calls):
    log = Log()
    log.commit(*calls)
    return convert(log.bytes()).changes


@test
def vectors():
    """a replace and a SETS, given byte for byte, decode to their stated values"""
    log = Log(clock=0xC62D2D082BD72621, lsn=0x25)
    log.records = [imslog.REPLACE_RECORD, imslog.SETS_RECORD]
    unit = log.unit(log.records[0][8:24])
    unit.has_calls = True
    unit.call(new(2)).rols("SP01")
    unit.commit()
    [c] = convert(log.bytes()).changes
    equal([c["change_op"], c["timestamp"], c["uow"], c["seq"], c["before_image"], c["after_image"]],
          ["U", "2010-06-24T08:35:01.411184Z", "C9D4E2F1404040400000000300000000", 1,
           {"id": "0001", "name": "SMITH"}, {"id": "0001", "name": "JONES"}])


@test
def clock_wrap():
    """times and positions go on rising through the store clock's wrap in 2042"""
    log = Log(clock=2**64 - 4097, step=4096)
    log.commit(new(1))
    log.clock = 0x1000
    log.commit(new(2))
    first, second = convert(log.bytes()).changes
    equal([first["timestamp"], second["timestamp"]],
          ["2042-09-17T23:53:47.370494Z", "2042-09-17T23:53:47.370497Z"])
    assert first["position"] < second["position"]
    equal(iso(stck("2000-01-01")), iso(0xB361183F48000000))


@test
def spanning():
    """a call that is cut at any byte, with other regions' records between, is joined"""
    for compress in (False, True):
        log = Log()
        whole = new(7, version="V1", compress=compress)
        for cut in range(1, len(whole)):
            unit = log.unit()
            unit.piece(whole[:cut], FIRST)
            log.commit(new(1))
            unit.piece(whole[cut:cut + 3], 0)
            unit.piece(whole[cut + 3:], LAST)
            unit.commit()
        gives([1, 7] * (len(whole) - 1), log.bytes())


@test
def fragments():
    """the parts of an element are joined when each has a header of its own"""
    log = Log()
    unit = log.unit()
    unit.piece(new(1)[:-24] + element(SEGMENT, customer(1)[:6]), FIRST)
    unit.piece(element(SEGMENT, customer(1)[6:]), LAST)
    unit.commit()
    equal(convert(log.bytes()).changes[0]["after_image"], {"id": "0001", "name": "JONES"})


@test
def unconfirmed_offsets():
    """the elements, the physical function and the token are found wherever they lie"""
    for layout in ({"offset_at": 40}, {"offset_at": 36, "offset_base": 4, "header_bytes": 61},
                   {"offset_at": 50, "offset_base": 32, "token_at": 33}, {"offset_at": None}):
        log = Log(**layout)
        unit = log.unit().call(new(1, capd_gap=bytes(8)))
        unit.call(new(2), cuts=[70] if layout["offset_at"] else [])
        unit.commit()
        gives([1, 2], log.bytes())
    log.unit().call(new(3), cuts=[70]).commit()
    stops([1, 2], log.bytes()).says("nothing in its header says where its elements start")


@test
def before_images():
    """a partial before image is laid over the new segment, also one that grew or shrank"""
    key = KEY + ebcdic("01")
    short, long = note("01ABCD"), note("01WXYZ" + "T" * 16)
    same, shrank, grew = changes_of(
        replace("CUSTDB", "CUSTOMER", customer(1), ebcdic("AM"), before_offset=5, key=KEY),
        replace("CUSTDB", "NOTE", short, long, key=key, compress=True),
        replace("CUSTDB", "NOTE", long, short, key=key))
    equal(same["before_image"]["name"], "JAMES")
    equal([shrank["before_image"]["tail"], "tail" in shrank["after_image"]], ["T" * 16, False])
    equal([grew["before_image"]["head"], "tail" in grew["before_image"]], ["ABCD", False])


@test
def paths_and_cascades():
    """path data, cascades and twins are told apart by their type"""
    child = {"key": KEY + ebcdic("01"), "path": [("CUSTOMER", customer(1))]}
    inserted, cascaded, deleted = changes_of(
        insert("CUSTDB", "NOTE", note("01ABCD"), twin=note("02NEXT"), **child),
        delete("CUSTDB", "NOTE", note("01ABCD"), cascade=True, **child) + element(0x44, b"new") +
        delete("CUSTDB", "CUSTOMER", customer(1), key=KEY))
    equal([inserted["after_image"]["head"], inserted["path"], inserted["parent_key"]],
          ["ABCD", {"customer": {"id": "0001", "name": "JONES"}}, {"customer": {"id": "0001"}}])
    equal([(c["change_op"], c.get("cascade"), c["seq"]) for c in (cascaded, deleted)],
          [("D", True, 2), ("D", None, 3)])


@test
def functions():
    """the physical function decides the kind of change, and pointer moves are none"""
    pairs = [("ISRT", "REPL"), ("FLD", "REPL"), ("GHU", "SSPU"), ("DLET", "DLPP"),
             ("DLLP", "DLET"), ("ISRT", "REIN")]
    changes = changes_of(*(change("CUSTDB", "CUSTOMER", *pair, data=customer(1), key=KEY)
                           for pair in pairs))
    equal([c["change_op"] for c in changes], list("UUDI"))

    log = Log()
    log.commit(new(1, physical="\0\0\0\0"))
    gives([1], log.bytes()).says("the call's function decides")


@test
def two_exits():
    """a change that two exits logged comes once, from the exit that tells most"""
    key_only = change("CUSTDB", "CUSTOMER", "ISRT", key=KEY, exit_name="AUDIT")
    twin = delete("CUSTDB", "NOTE", note("01ABCD"), cascade=True, key=KEY + ebcdic("01"))
    changes = changes_of(key_only + new(1, exit_name="FULL"), new(2) + new(2), new(3) + new(4))
    equal([c["after_image"] for c in changes],
          [{"id": f"000{n}", "name": "JONES"} for n in (1, 2, 3, 4)])
    equal(len(changes_of(twin + twin)), 2, "twins that are alike")


@test
def nameless_exits():
    """a cascade that two exits with no name logged, as under DBCTL, deletes each segment once"""
    one, two = (delete("CUSTDB", "NOTE", note(n + "ABCD"), cascade=True, key=KEY + ebcdic(n))
                for n in ("01", "02"))
    root = delete("CUSTDB", "CUSTOMER", customer(1), key=KEY)
    for elements, notes, why in [
        (one * 2 + two * 2 + root * 2, 2, "two exits"),
        (one * 6 + two * 3 + root * 3, 3, "three exits, and twins that are alike"),
        (one * 2 + two + root * 2, 3, "twins of a segment with one exit"),
        (one * 2 + root, 2, "twins, and one exit"),
    ]:
        equal([c["object_name"] for c in changes_of(elements)], ["NOTE"] * notes + ["CUSTOMER"], why)


@test
def invalid_records():
    """a record that does not validate stops the run at its place, after the units before it"""
    damaged_name = new(2).replace(ebcdic("CUSTDB"), b"\x01" * 6)
    for elements, fault in [
        (new(2)[:-1], "no valid CAPD"),
        (damaged_name + new(3), "no valid CAPD"),
        (new(2) + damaged_name, "no valid database and segment names"),
        (new(2, physical="WHAT"), "unknown function"),
        (new(2)[:-24] + b"\x10\x20\x00\x02\x80\x85", "compressed data"),
        (new(2) + element(SEGMENT, customer(3)), "not in the documented order"),
        (replace("CUSTDB", "CUSTOMER", customer(2), b"x", before_offset=21), "beyond the end"),
    ]:
        log = Log()
        log.commit(new(1))
        offset = len(log.bytes())
        log.commit(elements)
        stops([1], log.bytes()).says(f"0.log: byte {offset}", "LSN 3", fault)


@test
def short_records():
    """a call, a savepoint or a job's end that is too short to be one stops the run at its place"""
    for subcode, size, fault in [(0x04, 28, "its header"), (0x30, 28, "a savepoint"), (0x28, 8, "its prefix")]:
        log = Log()
        log.commit(new(1))
        offset = len(log.bytes())
        log.add(bytes([0x99, subcode]).ljust(size, b"\0"))
        stops([1], log.bytes()).says(f"0.log: byte {offset}", f"too short for {fault}")


@test
def two_likely_offsets():
    """of two header fields that both seemed to give the elements' offset, the true one is kept"""
    for true_at, chance_at in (34, 40), (40, 34):
        log = Log(offset_at=true_at)
        unit = log.unit()
        for number in range(40):
            unit.call(new(number))
            record = bytearray(log.records[-1])
            record[chance_at:chance_at + 2] = record[true_at:true_at + 2] if number < 30 else b"\0\x30"
            log.records[-1] = bytes(record)
        unit.call(new(40), cuts=[70]).commit()
        gives(list(range(41)), log.bytes())


main()
