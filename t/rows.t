#!/usr/bin/python3
"""HD unloads and flat extracts."""

import collections
import decimal
import os
import struct
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from custdb import DBD, SEGMENTS, convert, customer, gives, new, note
from imslog import Log, ebcdic, frame, iso, unload, with_rdw
from weirtest import corpus, equal, main, test, weir, write

ROWS = [("CUSTOMER", customer(1)), ("NOTE", note("01ABCD")), ("NOTE", note("02EFGHI")),
        ("CUSTOMER", customer(2)), ("NOTE", note("01JKLM"))]


@test
def carddemo():
    """the real CardDemo unload gives its known answers"""
    folder = corpus("carddemo/ims")
    changes = weir("convert", "--ccsid=37", "--dbd", folder / "DBPAUTP0.dbd",
                   f"--copybook=PAUTSUM0={folder}/CIPAUSMY.cpy",
                   f"--copybook=PAUTDTL1={folder}/CIPAUDTY.cpy",
                   folder / "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat").changes
    roots = [c["after_image"] for c in changes if c["object_name"] == "PAUTSUM0"]
    children = [c["after_image"] for c in changes if c["object_name"] == "PAUTDTL1"]
    counts = {1: 6, 5: 1, 7: 50, 13: 58, 15: 17, 16: 11, 17: 2, 18: 5, 23: 5, 29: 1, 30: 1, 31: 1,
              32: 3, 33: 2, 34: 6, 38: 2, 42: 8, 45: 2, 46: 6, 47: 2, 48: 13}
    equal([len(changes), len(roots)], [224, 22])
    equal(collections.Counter(c["parent_key"]["pautsum0"]["pa_acct_id"]
                              for c in changes if "parent_key" in c), counts)
    equal({r["pa_acct_id"]: r["pa_approved_auth_cnt"] for r in roots}, {**counts, None: 16448})

    def has(image, **fields):
        equal({name: str(image[f"pa_{name}"]) for name in fields}, fields)

    has(roots[0], cust_id="1", credit_limit="2022.00", cash_limit="1020.00", credit_balance="9.44",
        approved_auth_amt="9.44", account_status="['', '', '', '', '00']")
    has(children[0], auth_orig_date="231027", auth_orig_time="041252", card_num="9680294154603697",
        transaction_amt="1.24", merchant_name="Amazon.com", merchant_city="Wilmington",
        transaction_id="960b9b5480d045a")
    has(children[0]["pa_authorization_key"], auth_date_9c="76699", auth_time_9c="998747444")
    has(children[-1], card_num="6503535181795992", transaction_amt="2.99",
        transaction_id="926863543aab45e")
    has(children[-1]["pa_authorization_key"], auth_date_9c="76700", auth_time_9c="774865004")
    for name in ("pa_transaction_amt", "pa_approved_amt"):
        equal(sum(c[name] for c in children), decimal.Decimal("1838.30"))
    equal(changes[-1]["invalid"]["after_image.pa_acct_id"], "404040404040")
    equal(len(changes[-1]["invalid"]), 7)


@test
def unloads():
    """in any framing and with any prefix, a root and its dependents are one unit, with keys"""
    for framing, prefix_bytes in [("rdw", 35), ("bdw", 35), ("len4", 70)]:
        data = frame(unload(SEGMENTS, ROWS, prefix_bytes), framing)
        for result in (convert(data), convert("-", stdin=data)):
            equal([(c["seq"], c.get("parent_key", {}).get("customer"), c["uow"])
                   for c in result.changes],
                  [(1, None, None), (2, {"id": "0001"}, None), (3, {"id": "0001"}, None),
                   (1, None, None), (2, {"id": "0002"}, None)])


@test
def before_logs():
    """unloads come first, in the order given, and then what committed after --from"""
    log = Log()
    clock = log.commit(new(7))
    log.commit(new(8))
    first, second = (frame(unload(SEGMENTS, [("CUSTOMER", customer(n))])) for n in (2, 1))
    changes = gives([2, 1, 8], "--from", iso(clock), log.bytes(), first, second).changes
    positions = [c["position"] for c in changes]
    equal(positions, sorted(set(positions)))


@test
def from_a_row():
    """--from with a row's position goes on after its root, and --until ends with it"""
    log = Log()
    log.commit(new(7))
    moment = iso(log.clock)
    log.filler()
    log.commit(new(8))
    inputs = [frame(unload(SEGMENTS, ROWS)), frame(unload(SEGMENTS, [("CUSTOMER", customer(3))])), log.bytes()]
    changes = convert("--from", moment, *inputs).changes
    equal(len(changes), 7)
    for row, rest in (0, 3), (2, 3), (4, 5), (5, 6):
        equal(convert("--from", changes[row]["position"], *inputs).changes, changes[rest:])
        equal(convert("--from", moment, "--until", changes[row]["position"], *inputs).changes, changes[:rest])


@test
def bad_unloads():
    """a cut, miscounted or misfitting unload stops the run, and gives no root that may lack rows"""
    r = unload(SEGMENTS, ROWS)
    for records, count, cause in [
        (r[:-1], 3, "without its trailer"),
        (r[:-2] + [r[-2][:20]], 3, "is cut"),
        (r[:-2] + r[-1:], 3, "the trailer counts 3 of segment NOTE, but the unload has 2"),
        (r[:-1] + r, 3, "another starts before its trailer"),
        (r[:-2] + [with_rdw(r[-2][4:-4])] + r[-1:], 3, "lengths do not fit"),
        (r[:-2] + [r[-2].replace(ebcdic("NOTE"), ebcdic("MEMO"))] + r[-1:], 3, "CUSTDB has no segment MEMO"),
        (r + r[1:2], 5, "follows the unload's trailer"),
        (r[:1] + r[2:], 0, "NOTE is not under its parent CUSTOMER"),
        (unload([("CUSTOMER", 1), ("ORDER", 2)], []), 0, "ORDER is lacking"),
        (unload(SEGMENTS, [("CUSTOMER", b"ab")]), 0, "too few to hold its key"),
    ]:
        equal(len(convert(frame(records), status=1).says(cause).changes), count, cause)
    twin = write("twin.dbd", DBD.replace("CUSTDB", "TWINDB"))
    convert("--dbd", twin, frame(r), status=1).says("CUSTDB", "TWINDB")


@test
def extracts():
    """an extract is fixed-length unless told, and is refused if it is no whole number of records"""
    flags = ["convert", "--copybook", write("r.cpy", "       01 R.\n          05 T PIC X(5).\n")]
    texts = [f"{n:05}" for n in range(40_000)]
    fixed = ebcdic("".join(texts))
    records = [with_rdw(ebcdic(text)) for text in texts]
    for more, data in [([], fixed), *((["--framing", f], frame(records, f))
                                      for f in ("rdw", "bdw", "len4"))]:
        changes = weir(*flags, *more, write("in", data)).changes
        equal([c["after_image"]["t"] for c in changes], texts)
    sizes = ("200001 bytes", "5 bytes")
    equal(weir(*flags, write("in", fixed + b"x"), status=1).says(*sizes).out, b"")
    weir(*flags, "-", stdin=fixed + b"x", status=1).says(*sizes)


@test
def part_of_an_extract():
    """--from and --until take the positions of an extract's records"""
    flags = ["convert", "--copybook", write("r.cpy", "       01 R.\n          05 T PIC X.\n"),
             write("in", ebcdic("abcde"))]
    positions = [change["position"] for change in weir(*flags).changes]
    for bounds, expected in [(["--until", positions[2]], "abc"), (["--from", positions[2]], "de"),
                             (["--from", positions[0], "--until", positions[3]], "bcd")]:
        equal([c["after_image"]["t"] for c in weir(*flags, *bounds).changes], list(expected))


@test
def given_twice():
    """an unload or extract that comes twice, by any name or as a copy, doubles nothing"""
    def named_again(path):
        os.link(path, f"{path}.hard")
        os.symlink(path, f"{path}.soft")
        return [path, f"./{path}", f"{path}.hard", f"{path}.soft"]

    one, two = (frame(unload(SEGMENTS, [("CUSTOMER", customer(n))])) for n in (1, 2))
    for again in named_again(write("one", one)):
        gives([1, 2], "one", again, two).says(f"{again}: ", "the same file as one")
    gives([1, 2], "one", two, f"--source=IMS2={write('in/copy', one).parent}").says("a copy of one")

    flags = ["convert", "--copybook", write("r.cpy", "       01 R.\n          05 T PIC X(99999).\n")]
    a, b, c = (write(end, ebcdic(end.rjust(99999))) for end in "ABC")  # Alike but for their ends.
    for again in named_again(a):
        result = weir(*flags, a, b, again, c).says("the same file as A")
        equal([change["after_image"]["t"][-1] for change in result.changes], list("ABC"))
    for original in (a, b):
        copy = write("copy", original.read_bytes())
        equal(weir(*flags, a, b, copy, status=1).says(f"same bytes as {original}").out, b"")


@test
def longer_than_copybook():
    """a record that is longer than its copybook stops the run, until a FILLER covers the rest"""
    copybook = "       01 R.\n          05 T PIC X(5).\n"
    records = [with_rdw(ebcdic(text)) for text in ("FIRST", "TWO", "LONGER", "LAST")]
    for framing in ("rdw", "bdw", "len4"):
        flags = ["--copybook=r.cpy", "--framing", framing, write("in", frame(records, framing))]
        write("r.cpy", copybook)
        result = weir("convert", *flags, status=1).says("r.cpy:1:", "than the copybook: 6, not 5")
        equal([c["after_image"]["t"] for c in result.changes], ["FIRST", "TWO"])
        weir("check", *flags, status=1).says("than the copybook")
        write("r.cpy", copybook + "          05 FILLER PIC X.\n")
        equal([c["after_image"]["t"] for c in weir("convert", *flags).changes],
              ["FIRST", "TWO", "LONGE", "LAST"])


@test
def largest_record():
    """a record of 16 MiB is read, and a longer one refused"""
    size = 16 << 20
    flags = ["convert", "--framing=len4", "--copybook", write(
        "r.cpy", f"       01 R.\n          05 FILLER PIC X({size - 1}).\n          05 T PIC X.\n")]
    data = struct.pack(">I", size) + bytes(size - 1) + ebcdic("Z")
    equal([c["after_image"] for c in weir(*flags, write("in", data * 2)).changes], [{"t": "Z"}] * 2)
    weir(*flags, write("in", struct.pack(">I", size + 1)), status=1).says("record length")


main()
