#!/usr/bin/python3
"""Bytes decode to exactly the value that their copybook entry gives them, or are invalid."""

import os
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from cobol import change, convert, image, with_rdw
from weirtest import equal, main, test, write

INVALID = None


def check(cases, *options, ccsid=37):
    """Each case is (clauses, bytes in hex, value); together they make one record."""
    text = "".join(f"05 F{i} {clauses}.\n" for i, (clauses, _, _) in enumerate(cases))
    got = change(text, "".join(data for _, data, _ in cases), *options, ccsid=ccsid)
    for i, (clauses, data, value) in enumerate(cases):
        equal(got["after_image"][f"f{i}"], value, f"values of {clauses} in {data}")
    equal(got.get("invalid", {}), {f"after_image.f{i}": data.replace(" ", "")
                                   for i, (_, data, value) in enumerate(cases) if value is INVALID})


def varying(text, record):
    [only] = convert(write("rec.cpy", text), write("rec.dat", with_rdw(bytes.fromhex(record))),
                     "--framing=rdw")
    return only


@test
def zoned():
    """Signed zoned fields take the signs A to F, unsigned ones only F; blanks may lead."""
    check([("PIC 9(2)", "F1 C4", INVALID), ("PIC S9(2)", "F1 C4", 14),
           *[("PIC S9", f"{zone}7", -7 if zone in "BD" else 7) for zone in "ABCDEF"],
           ("PIC S9", "97", INVALID), ("PIC S99", "F0 D0", 0), ("PIC 999", "40 40 F5", 5),
           ("PIC 999", "F5 40 F5", INVALID), ("PIC 99", "40 40", INVALID),
           ("PIC 99", "00 00", INVALID), ("PIC 99", "F1 FA", INVALID),
           ("PIC 99 BLANK WHEN ZERO", "40 40", 0), ("PIC 9PP", "F3", 300),
           ("PIC S9V9 LEADING", "D1 F2", Decimal("-1.2")),
           ("PIC S99 LEADING SEPARATE", "60 F1 F2", -12),
           ("PIC S99 TRAILING SEPARATE", "F1 F2 4E", 12),
           ("PIC S99 TRAILING SEPARATE", "F1 F2 F3", INVALID),
           ("PIC S9(31)", "F9" * 30 + "D8", "-" + "9" * 30 + "8"),
           ("PIC S99 NATIONAL LEADING SEPARATE", "002D 0034 0032", -42)])


@test
def packed():
    """Packed fields are exact, and blanks are never a number."""
    check([("PIC SVPP9(3) COMP-3", "12 3D", Decimal("-0.00123")),
           ("PIC S9(3)V99 COMP-3", "40 40 40", INVALID), ("PIC S9(3) COMP-3", "00 00", INVALID),
           *[("PIC S9 COMP-3", f"7{sign}", -7 if sign in "BD" else 7) for sign in "ABCDEF"],
           *[("PIC 9 COMP-3", f"7{sign}", 7 if sign in "CF" else INVALID) for sign in "ABCDEF"],
           ("PIC S9 COMP-3", "0D", 0), ("PIC S9(3) COMP-3", "1A 3C", INVALID),
           ("PIC S9(15) COMP-3", "99" * 7 + "9C", 10**15 - 1),
           ("PIC S9(14)V99 COMP-3", "00" * 7 + "12 3C", "1.23"),
           ("PIC S9(29)V99 COMP-3", "12" * 15 + "3D", "-" + "12" * 14 + "1.23")])


@test
def binary():
    """A binary field gives its whole value, even past its picture."""
    check([("PIC 9 COMP", "FF FF", 65535), ("PIC S9(4) COMP-5", "80 00", -32768),
           ("PIC S9(7)V99 COMP", "FF FF FF FF", Decimal("-0.01")),
           ("PIC 9(18) COMP", "FF" * 8, str(2**64 - 1)),
           ("PIC S9(18) COMP", "80" + "00" * 7, str(-2**63)),
           ("POINTER", "7F 00 AB 01", "7F00AB01")])


@test
def floating():
    """COMP-1 and COMP-2 are IBM hexadecimal."""
    check([("USAGE IS COMP-1", "42 64 00 00", 100), ("COMP-1", "C2 76 A0 00", Decimal("-118.625")),
           ("COMP-2", "40 80" + "00" * 6, Decimal("0.5")), ("COMP-2", "00" * 8, 0)])


@test
def text():
    """Text loses trailing blanks and nothing else, and an edited picture is text."""
    check([("PIC X(4)", "40 C1 00 40", " A\0"), ("PIC XX", "7F E0", '"\\'),
           ("PIC ZZ9.9-", "40 F1 F2 4B F5 60", " 12.5-"),
           ("PIC N(4)", "00E9 D83D DE00 0020", "é\U0001F600")])
    check([("PIC X(3)", "C1 00 00", "A")], "--strip-nulls")
    check([("PIC G(2) DISPLAY-1", "4541 4040", "一"), ("PIC X(5)", "C1 0E 4541 0F", "A一")],
          ccsid=939)


@test
def empty_table():
    """A field after an empty DEPENDING ON table comes right after the count."""
    text = ("01 REC.\n 05 N PIC 9.\n 05 T PIC XX OCCURS 0 TO 3 DEPENDING ON N OF REC.\n"
            " 05 M PIC S9(3) COMP-3.\n")
    equal(varying(text, "F0 123D")["after_image"], {"n": 0, "t": [], "m": -123})
    equal(varying(text, "F2 C1C2 C3C4 123D")["after_image"], {"n": 2, "t": ["AB", "CD"], "m": -123})


@test
def count_out_of_range():
    """A count outside its range makes the table and what follows invalid."""
    got = varying("05 N PIC 9.\n05 T PIC X OCCURS 1 TO 2 DEPENDING N.\n05 M PIC X.", "F3 C1C2C3")
    equal(got["after_image"], {"n": 3, "t": None, "m": None})
    equal(sorted(got["invalid"]), ["after_image.m", "after_image.t"])


@test
def nested_varying_tables():
    """A DEPENDING ON table inside a table shortens every occurrence."""
    text = ("05 N PIC 9.\n05 T OCCURS 2.\n 10 U PIC X OCCURS 0 TO 3 DEPENDING N.\n 10 V PIC X.\n"
            "05 M PIC 9.\n05 W PIC X OCCURS 3 DEPENDING M.\n05 Z PIC X.")
    equal(varying(text, "F1 C1C2 C3C4 F2 C5C6 C7")["after_image"],
          {"n": 1, "t": [{"u": ["A"], "v": "B"}, {"u": ["C"], "v": "D"}], "m": 2,
           "w": ["E", "F"], "z": "G"})


@test
def filler_table():
    """Every value in a filler table appears."""
    equal(image("05 FILLER OCCURS 2.\n 10 K PIC X.\n05 Z PIC X.", "C1 C2 C3"),
          {"filler": [{"k": "A"}, {"k": "B"}], "z": "C"})


main()
