#!/usr/bin/python3
"""What the bytes of each kind of field become, on every kernel."""

import os
import random
import sys
from fractions import Fraction

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from extracts import Bare, convert, ebcdic, extract, images, on_every_kernel, script, spelt
from layouts import decode_text
from weirtest import SEED, equal, main, test

SINGLE_BYTE_PAGES = [37, 273, 277, 278, 280, 284, 285, 297, 500, 870, 871, 875, 1025, 1026, 1047,
                     *range(1140, 1150)]
MIXED_PAGES = [930, 933, 935, 937, 939, 1388, 1390, 1399]
# Codes on which glibc's tables and IBM's, which Weir has from ICU, are known to differ.
DISPUTED = {278: "71E0", 285: "A1", 870: "B0", 871: "4AC0", 875: "6A74DD", 1026: "9A9DBC"}


def check(cases, **options):
    """{picture: {hex: value}}. A value that starts with a quote is a string; None is invalid."""
    for picture, values in cases.items():
        changes = spelt(convert([f"05 F {picture}"], *values, **options))
        equal(len(changes), len(values), "numbers of changes")
        for change, (data, value) in zip(changes, values.items()):
            wanted = value if value is None else value[1:-1] if value[0] == '"' else Bare(value)
            invalid = {"after_image.f": data} if value is None else None
            equal((change["after_image"], change.get("invalid")), ({"f": wanted}, invalid),
                  f"{picture} holding {data}")


@test
def zoned():
    """Zoned numbers take their signs and leading blanks, and nothing else"""
    check({
        "PIC 9(2)": {"F1F4": "14", "F1C4": None, "40F4": "4", "4040": None, "0000": None,
                     "F440": None, "F0F0": "0", "FAF1": None},
        "PIC S9(2)": {"F1A4": "14", "F1B4": "-14", "F1C4": "14", "F1D4": "-14", "F1E4": "14",
                      "F1F4": "14", "F194": None, "C1C4": None, "F0D0": "0", "40D1": "-1"},
        "PIC S9V99 SIGN LEADING": {"D1F2F3": "-1.23", "C0F0F5": "0.05", "F1F2D3": None},
        "PIC S99 SIGN LEADING SEPARATE": {"60F0F7": "-7", "4EF1F0": "10", "40F1F0": None,
                                          "6040F1": "-1", "60F0F0": "0", "604040": None},
        "PIC S99 SIGN TRAILING SEPARATE": {"F0F760": "-7", "F1F04E": "10", "F1F0C0": None},
        "PIC 9(3) BLANK WHEN ZERO": {"404040": "0", "F0F1F2": "12", "000000": None},
        "PIC 99PPP": {"F1F2": "12000", "F0F0": "0"},
        "PIC V99": {"F0F5": "0.05", "F0F0": "0.00"},
        "PIC S99 USAGE NATIONAL SIGN LEADING SEPARATE": {"002D00340032": "-42",
                                                         "002B00340041": None},
    })


@test
def packed():
    """Packed numbers are exact, and blanks are never 404.04"""
    check({
        "PIC S9(3)V99 COMP-3": {"12345C": "123.45", "00005D": "-0.05", "00000D": "0.00",
                                "404040": None, "000000": None, "1A345C": None,
                                "12345B": "-123.45"},
        "PIC 9(3) COMP-3": {"123F": "123", "123C": "123", "123D": None, "123A": None},
        "PIC SVPP9(3) COMP-3": {"123D": "-0.00123"},
        "PIC S9(2) COMP-3": {"912C": "912"},
        "PIC S9(15) COMP-3": {"999999999999999D": "-999999999999999"},
        "PIC S9(14)V99 COMP-3": {"00000000000000125C": '"1.25"', "40" * 9: None},
        "PIC S9(31) COMP-3": {"9" * 31 + "D": '"-' + "9" * 31 + '"'},
        "PIC 9(3)P(13) COMP-3": {"123F": '"1230000000000000"'},
    })


@test
def binary():
    """A binary field gives its whole value, even past its picture; a long one as a string"""
    check({
        "PIC S9(4) COMP": {"7FFF": "32767", "8000": "-32768", "0000": "0", "FFFF": "-1"},
        "PIC 9(4) COMP": {"FFFF": "65535"},
        "PIC S9(7)V99 COMP-5": {"FFFFFFFB": "-0.05", "80000000": "-21474836.48"},
        "PIC 9(9) COMP": {"FFFFFFFF": "4294967295", "05F5E100": "100000000"},
        "PIC S9(10) COMP": {"8000000000000000": '"-9223372036854775808"',
                            "002386F26FC10000": '"10000000000000000"',
                            "002386F26FC0FFFF": '"9999999999999999"'},
        "PIC 9(18) COMP": {"F" * 16: '"18446744073709551615"'},
        "USAGE POINTER": {"00AB12FF": '"00AB12FF"'},
    })


def hex_float(data):
    fraction = Fraction(int.from_bytes(data[1:], "big"), 256 ** (len(data) - 1))
    return fraction * Fraction(16) ** ((data[0] & 0x7F) - 64) * (-1 if data[0] & 0x80 else 1)


def nearest_long_float(value):
    step = Fraction(1, 16 ** 100)
    while abs(value) >= step * 2 ** 56:
        step *= 16
    return round(value / step) * step


@test
def floats():
    """Hexadecimal floats are short when they can be, and always read back the same"""
    check({
        "COMP-1": {"42640000": "100", "C276A000": "-118.625", "80000000": "0", "41100000": "1",
                   "43006400": "6.25"},
        "COMP-2": {"401999999999999A": "0.1", "5156BC75E2D63100": "100000000000000000000",
                   "523635C9ADC5DEA0": "1e21"},
    })
    rng = random.Random(SEED)
    fractions = [b"\x10" + bytes(6), b"\xFF" * 7, bytes(6) + b"\x01"]
    records = [bytes([exponent]) + rng.randbytes(3) + bytes([exponent]) + fraction
               for exponent in range(256) for fraction in [*fractions, rng.randbytes(7)]]
    for record, change in zip(records, spelt(convert(["05 S COMP-1", "05 L COMP-2"], *records)),
                              strict=True):
        short, long = change["after_image"].values()
        equal(float(short), float(hex_float(record[:4])), record.hex())
        equal(nearest_long_float(Fraction(long)), hex_float(record[4:]), record.hex())


@test
def text():
    """Text loses trailing blanks and nothing else, and is escaped so that a line stays one line"""
    check({
        "PIC X(4)": {"40C14040": '" A"', "40404040": '""', "C1004000": '"A\0 \0"',
                     "7FE02515": '""\\\n\x85"', "51C14140": '"éA\xA0"'},
        "PIC X(70)": {"51" * 66 + "7FC14040": '"' + "é" * 66 + '"A"'},
        "PIC -ZZ9.9": {"604040F14BF5": '"-  1.5"'},
        "PIC N(3)": {"0022D83DDE00": '""😀"', "00E900200020": '"é"', "D83D00200020": None,
                     "DE0000410041": None, "20280000000A": '"\u2028\0\n"'},
    })
    check({"PIC X(4)": {"C100C200": '"A B"', "00400000": '""'}, "PIC N(2)": {"00000041": '" A"'},
           "PIC X(70)": {"00C1" + "0040" * 34: '" A"'}}, flags=["--strip-nulls"])


@test
def double_bytes():
    """Double-byte text needs whole characters, but not its last shift-in"""
    check({
        "PIC X(7)": {"C10E456245660F": '"A日本"', "0E456240404040": '"日"', "C1C1C10E456245": None,
                     "0E456241FF0F40": None},
        "PIC X(99)": {"C1" * n + "0E" + "4562" * 40 + "0FC2" + "40" * (16 - n):
                      '"' + "A" * n + "日" * 40 + 'B"' for n in range(4)},
        "PIC G(3) DISPLAY-1": {"456245664040": '"日本"', "404045624040": '"\u3000日"',
                               "456200004040": None},
    }, ccsid=939)


@test
def unused_double_bytes():
    """A blank double-byte field is valid in a single-byte page, also where it keeps its blanks"""
    flag = script(["05 G PIC G(2) DISPLAY-1"], rules="INVALID G SETNULL;")
    equal([c["after_image"]["G"] for c in on_every_kernel(flag, *extract("40404040", "45624040")).changes],
          ["\u3000\u3000", None])


def by_glibc(data, ccsid):
    """None where it has no character, or only its substitute."""
    try:
        decoded = decode_text(data, ccsid)
    except AssertionError:
        return None
    return None if decoded == "\x1A" else decoded


@test
def code_pages():
    """Every code page agrees with glibc's, in each single byte and in a sample of double bytes"""
    rng = random.Random(SEED)
    for ccsid in SINGLE_BYTE_PAGES + MIXED_PAGES:
        skipped = bytes.fromhex(DISPUTED.get(ccsid, "")) + b"\x3F"
        codes = [bytes([code]) for code in range(256) if code not in skipped]
        if ccsid in MIXED_PAGES:
            codes = [code for code in codes if code not in b"\x0E\x0F"]
            codes += [bytes([0x0E, rng.randrange(0x41, 0xFF), rng.randrange(0x41, 0xFF), 0x0F])
                      for _ in range(1000)]
        records = [(code + ebcdic("1")).ljust(5, b"\x40") for code in codes]
        changes = convert(["05 F PIC X(5)"], *records, ccsid=ccsid).changes
        for code, change in zip(codes, changes, strict=True):
            wanted = by_glibc(code, ccsid)
            equal(change["after_image"]["f"], wanted and wanted + "1", f"{code.hex()} in {ccsid}")


@test
def unmapped():
    """A byte with no character makes its own field invalid, and no other"""
    equal(images(convert(["05 A PIC X", "05 B PIC X(2)", "05 C PIC 9"], "C1C1DCF7", ccsid=875)),
          [({"a": "A", "b": None, "c": 7}, {"after_image.b": "C1DC"})])


main()
