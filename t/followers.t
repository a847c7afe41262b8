#!/usr/bin/python3
"""Changes that are alike are checked and formatted together, and come out as each would alone."""

import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import custdb
import imslog
from custdb import customer, new
from dbdsource import dbd
from extracts import convert, ebcdic, extract, on_every_kernel, script, spelt
from random_layouts import Number, PlainText
from weirtest import SEED, equal, main, test, write

ENTRIES = ["05 NAME PIC X(8)", "05 AMOUNT PIC 9(3)"]
PLACES = range(1, 70, 3)  # Of the odd one out: they fall at every place in a group of changes.


def rows(spoilt, count=70):
    return [ebcdic(f"R{n}".ljust(8) + ("1?3" if n == spoilt else f"{n:03}"))
            for n in range(1, count + 1)]


def draw_image(rng, fields):
    """Some are plain, some have accents and quotes, and some a glyph that is wider still."""
    letters = rng.choice(["AB 9"] * 4 + ['Aé "ß', "A\n\x01"])
    for field in fields:
        field.LETTERS = letters
    return [field.draw(rng) for field in fields]


@test
def long_units():
    """in a unit of like changes, each has its own values, time, number and position"""
    rng = random.Random(SEED)
    for _ in range(12):
        fields = [rng.choice([PlainText, Number])(rng) for _ in range(rng.randint(1, 30))]
        log, wanted = imslog.Log(step=99_999 * imslog.MICROSECOND), []
        for size in (3, 4, 5, 33, 120):
            unit, names = log.unit(), rng.choice([["after_image"], ["after_image", "before_image"]])
            for seq in range(1, size + 1):
                images = [draw_image(rng, fields) for _ in names]
                data = [b"".join(raw for raw, _ in image) for image in images]
                wanted.append({"seq": str(seq), "timestamp": imslog.iso(log.clock), **{
                    name: {f"f{i}": value for i, (_, value) in enumerate(image)}
                    for name, image in zip(names, images)}})
                unit.call((imslog.replace if len(data) == 2 else imslog.insert)("TESTDB", "ROW", *data))
            unit.commit()
        layout = write("row.cpy", "".join(f"       05 F{i} {f.clause}.\n" for i, f in enumerate(fields)))
        source = dbd(f"SEGM NAME=ROW,PARENT=0,BYTES={sum(f.size for f in fields)}")
        changes = spelt(on_every_kernel(f"--dbd={source}", f"--copybook=ROW={layout}", "--ccsid=37",
                                        write("log", log.bytes())))
        equal([{name: str(change[name]) if name == "seq" else change[name] for name in want}
               for change, want in zip(changes, wanted, strict=True)], wanted)
        equal([c["position"][-8:] for c in changes], [f"{int(w['seq']):08X}" for w in wanted])


@test
def invalid_row():
    """one invalid row among many is the only one that is null, listed and counted"""
    for spoilt in PLACES:
        result = convert(ENTRIES, *rows(spoilt)).says("70 changes", "1 invalid field")
        equal([(c["after_image"], "invalid" in c, int(c["position"][-21:-9], 16)) for c in result.changes],
              [({"name": f"R{n}", "amount": None if n == spoilt else n}, n == spoilt, n)
               for n in range(1, 71)])


@test
def strict_stops_at_the_row():
    """--strict delivers the rows before an invalid one, and names its position"""
    for spoilt in PLACES:
        result = convert(ENTRIES, *rows(spoilt), flags=["--strict"], status=1)
        result.says(f"{spoilt:012X}-00000001")
        equal([c["after_image"]["amount"] for c in result.changes], list(range(1, spoilt)))


@test
def masked_accents():
    """a mask hides accented letters one for one, in rows with and without them"""
    names = ["Müller", "Miller", "Smithé", "é", ""] * 8
    result = on_every_kernel(script(["05 NAME PIC X(8)", "05 TOWN PIC X(4)"], "STRIP TRAILING SPACES",
                                    "MASK NAME KEEP 2;"),
                             *extract(*(ebcdic(name.ljust(8) + "Köln") for name in names)))
    equal([list(c["after_image"].values()) for c in result.changes],
          [[name, "Köln"] for name in ["****er", "****er", "****hé", "é", ""] * 8])


@test
def misfit_among_many():
    """a change of another length or DBD version stops its whole unit, wherever it stands in it"""
    longer = imslog.insert("CUSTDB", "CUSTOMER", customer(9) + b"\x40", key=customer(9)[:4],
                           version="RELEASE 1")
    for odd_one, cause in ((longer, "21 bytes"), (new(9, version="RELEASE 2"), "RELEASE 2")):
        for place in range(2, 41, 3):
            log = imslog.Log()
            log.commit(new(1, version="RELEASE 1"))
            log.commit(*(odd_one if n == place else new(n, version="RELEASE 1") for n in range(1, 41)))
            custdb.stops([1], log.bytes()).says(cause, f"-{place:08X}")


main()
