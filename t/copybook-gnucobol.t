#!/usr/bin/python3
"""Random copybooks, laid out and filled by GnuCOBOL, give the same places and values in Weir.

GnuCOBOL departs from IBM in how it aligns doublewords, the first item of a group and items in
tables, in giving a COMP-5 of 1 or 2 digits one byte, and in counting Ps towards a binary or packed
size. None of those is generated.
"""

import dataclasses
import itertools
import os
import random
import shutil
import string
import subprocess
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from cobol import cards, convert, layout_of, number
from weirtest import SEED, Skip, equal, main, test, write

RECORD_COUNT = 30
SIGNS = ("", "SIGN LEADING", "SIGN TRAILING", "LEADING SEPARATE", "TRAILING SEPARATE")
USAGES = ("DISPLAY", "COMP-3", "PACKED-DECIMAL", "COMP", "BINARY", "COMP-4", "COMP-5")


@dataclasses.dataclass
class Item:
    name: str
    clauses: list
    children: list = dataclasses.field(default_factory=list)
    usage: str = "DISPLAY"
    occurs: int = 0
    make_value: object = None


class Generator:
    def __init__(self):
        self.random = random.Random(SEED)
        self.numbers = itertools.count()

    def chance(self, probability):
        return self.random.random() < probability

    def text(self, item):
        size = self.random.randint(1, 12)
        item.clauses.append(f"PIC X({size})")
        item.make_value = lambda: "".join(
            self.random.choices(string.ascii_letters, k=self.random.randint(1, size)))

    def number(self, item, may_align):
        is_binary = item.usage not in USAGES[:3]
        digits = self.random.randint(3 if item.usage == "COMP-5" else 1, 18 if is_binary else 31)
        scale = self.random.randint(0, digits) if self.chance(0.5) else 0
        picture = f"9({digits - scale})" * (scale < digits) + f"V9({scale})" * (scale > 0)
        if item.usage == "DISPLAY" and digits < 20 and self.chance(0.2):
            picture, scale = self.random.choice([(f"9({digits})PP", -2),
                                                 (f"VPP9({digits})", digits + 2)])
        is_signed = self.chance(0.6)
        item.clauses.append(f"PIC {'S' * is_signed}{picture}")
        if is_signed and item.usage == "DISPLAY":
            item.clauses.append(self.random.choice(SIGNS))
        if is_binary and digits <= 9 and may_align:
            item.clauses.append("SYNC")
        item.make_value = lambda: Decimal(
            f"{'-' * (is_signed and self.chance(0.5))}"
            f"{self.random.randrange(1, 10 ** self.random.randint(1, digits))}E{-scale}")

    def item(self, depth, usage=None, is_first=True, is_plain=True):
        """`is_plain` tells that it is in no table."""
        item = Item(f"F{next(self.numbers)}", [])
        is_group = depth == 0 or (depth < 4 and self.chance(0.25))
        if usage is None and self.chance(0.15 if is_group else 0.7):
            usage = self.random.choice(USAGES)
            item.clauses.append(usage)
        item.usage = usage or "DISPLAY"
        if depth > 0 and self.chance(0.2):
            item.occurs = self.random.randint(1, 3)
            item.clauses.append(f"OCCURS {item.occurs}")
        is_plain = is_plain and not item.occurs
        if is_group:
            self.fill(item, depth + 1, usage, is_plain)
        elif usage is None:
            self.text(item)
        else:
            self.number(item, is_plain and not is_first)
        return item

    def fill(self, group, depth, usage, is_plain):
        for _ in range(self.random.randint(4, 9) if depth == 1 else self.random.randint(1, 4)):
            follows_elementary = group.children and not group.children[-1].children
            child = self.item(depth, usage, not follows_elementary, is_plain)
            group.children.append(child)
            if usage is None and not child.occurs and self.chance(0.15):
                group.children.append(Item(f"F{next(self.numbers)}",
                                           [f"REDEFINES {child.name}", "PIC X"]))


def entries(item, level=1):
    lines = [f"{level:02} {item.name} " + "\n     ".join(filter(None, item.clauses)) + "."]
    return lines + [line for child in item.children for line in entries(child, level + 2)]


def occurrences(item, subscripts=(), path=()):
    """Each occurrence of each item, with its name in COBOL and its path in Weir's output."""
    for i in range(item.occurs or 1):
        own = (*subscripts, str(i + 1)) if item.occurs else subscripts
        own_path = (*path, item.name.lower(), i) if item.occurs else (*path, item.name.lower())
        yield item, item.name + (f"({' '.join(own)})" if own else ""), own_path[1:]
        for child in item.children:
            yield from occurrences(child, own, own_path)


def run_gnucobol(records, values):
    """The address and size of each occurrence, and the bytes of all the records."""
    lines = ["IDENTIFICATION DIVISION.", "PROGRAM-ID. FILL.", "DATA DIVISION.",
             "WORKING-STORAGE SECTION.", "01 PLACE POINTER.",
             *(f"COPY {record.name}." for record in records), "PROCEDURE DIVISION."]
    for record in records:
        for _, name, _ in occurrences(record):
            lines += [f"SET PLACE TO ADDRESS OF {name}", f"DISPLAY PLACE ' ' LENGTH OF {name}"]
            if name in values:
                value = values[name]
                lines.append(f"MOVE {repr(value) if isinstance(value, str) else f'{value:f}'} "
                             f"TO {name}")
        lines.append(f"DISPLAY {record.name} UPON SYSERR WITH NO ADVANCING.")
    write("fill.cob", cards("\n".join(lines)))
    subprocess.run(["cobc", "-x", "-w", "-std=ibm", "-fsign=EBCDIC", "fill.cob"], check=True)
    output = subprocess.run(["./fill"], capture_output=True, check=True)
    return iter([(int(address, 16), int(size)) for address, size in
                 map(bytes.split, output.stdout.splitlines())]), output.stderr


def as_on_the_host(item, data):
    if item.usage == "DISPLAY":
        return data.decode("ascii").encode("cp037")
    return data[::-1] if item.usage == "COMP-5" and sys.byteorder == "little" else data


def check_record(record, spots, data, values):
    """`spots` has an (item, name, path, offset, size) for each occurrence."""
    first_places = {}
    for item, name, _, offset, size in spots:
        first_places.setdefault(item.name, (item.name, offset, size))
        if name in values:
            data[offset:offset + size] = as_on_the_host(item, data[offset:offset + size])
    copybook = f"{record.name}.cpy"
    equal([(f["name"], f["offset"], f["bytes"]) for f in layout_of(copybook)["fields"]],
          list(first_places.values()), "places in\n" + "\n".join(entries(record)))

    [change] = convert(copybook, write("record.dat", bytes(data)))
    for item, name, path, _, _ in spots:
        if name in values:
            got = change["after_image"]
            for step in path:
                got = got[step]
            equal(got if isinstance(values[name], str) else number(got), values[name],
                  f"values of {name} {' '.join(item.clauses)}")


@test
def same_as_gnucobol():
    """GnuCOBOL's offsets, sizes and stored values are Weir's."""
    if shutil.which("cobc") is None:
        raise Skip("GnuCOBOL is not installed")
    generator = Generator()
    records = [generator.item(0) for _ in range(RECORD_COUNT)]
    values = {name: item.make_value() for record in records
              for item, name, _ in occurrences(record) if item.make_value}
    for record in records:
        write(f"{record.name}.cpy", cards("\n".join(entries(record))))

    addresses, data = run_gnucobol(records, values)
    for record in records:
        spots = [(*occurrence, *next(addresses)) for occurrence in occurrences(record)]
        *_, start, size = spots[0]
        check_record(record, [(*spot[:3], spot[3] - start, spot[4]) for spot in spots],
                     bytearray(data[:size]), values)
        data = data[size:]


main()
