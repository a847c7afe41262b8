#!/usr/bin/python3
"""However a copybook was saved or typed, it gives the same output, or a message with the cause."""

import os
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from cobol import cards, change, image, places, refusal
from weirtest import SEED, equal, main, test, weir, write

CLEAN = """\
      * A payment. 05 NOT-A-FIELD PIC X.
       01  PAYMENT.
           05  DAY-NO                    PIC 9(2).
           05  D                         PIC X
                                         VALUE 'Y'.
               88  IS-DUE                VALUE 'Y'.
      /
           05  DETAIL-LINE
               OCCURS 2.
               10  AMOUNT                PIC S9(3)V99
                                         COMP-3.
           05  CODE-NO                   PIC 9(4)                  COMP.
"""
RECORD = "F1F5 E8 12345D 00100C 0102"
EXPECTED = {"day_no": 15, "d": "Y", "detail_line": [{"amount": -123.45}, {"amount": 1.0}],
            "code_no": 258}


def each_line(change_line):
    return lambda text: "".join(change_line(i, line) + "\n"
                                for i, line in enumerate(text.splitlines(), 1))


def tabbed(width):
    """As an editor saves it that fills blanks with tabs of this width."""
    def fill(_, line):
        cells = [line[i:i + width] for i in range(0, len(line), width)]
        return "".join(re.sub(" {2,}$", "\t", c) if len(c) == width else c for c in cells)
    return each_line(fill)


def shifted(columns):
    return each_line(lambda _, line: " " * columns + re.sub("^[*/]", "*>", line[6:]).strip())


MARGINS = {
    "sequence numbers": each_line(lambda i, line: f"{i * 100:06}{line[6:]}"),
    "short sequence numbers": each_line(lambda i, line: f"{i:>6}{line[6:]}"),
    "left-aligned numbers": each_line(lambda i, line: f"{i:<6}{line[6:]}"),
    "change marks": each_line(lambda i, line: ("CR12  ", "JD0399", "      ")[i % 3] + line[6:]),
    "numbers on the right": each_line(lambda i, line: f"{line:72}{i * 100:08}"),
    "both numbers": each_line(lambda i, line: f"{i:06}{line[6:]:66}{i * 100:08}"),
    "a name on the right": each_line(lambda _, line: f"{line:72}PAY 01"),
    "some marks on the right": each_line(lambda i, line: f"{line:72}CR1234" if i == 10 else line),
    "no left margin": each_line(lambda _, line: line[6:]),
    "no left margin, but numbers on the right": each_line(lambda i, line: f"{line[6:]:72}{i:08}"),
    "floating comments": each_line(lambda _, line: line + " *> it's 05 X PIC X. " * 4),
    "moved right": each_line(lambda _, line: line if line[6] != " " else " " * 9 + line),
    **{f"free from column {n + 1}": shifted(n) for n in range(8)},
}
SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "NEL": lambda text: text.replace("\n", "\x85"),
    "NEL in Latin-1": lambda text: text.replace("\n", "\x85").encode("latin-1"),
    "a BOM": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "lower case": str.lower,
    "Ctrl-Z": lambda text: text + "\x1a",
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "trailing blanks": each_line(lambda _, line: f"{line:100}"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "tabs of 8": tabbed(8),
    "a title": lambda text: "Payment record, National Bank, 2024-03-01\n\n" + text,
}


def gives_the_payment(name, text):
    record = image(text, RECORD)
    for line in record.get("detail_line", []):
        line["amount"] = float(line["amount"])
    equal(record, EXPECTED, f"outputs with {name}")


@test
def one_change():
    """Each way of numbering, indenting or saving gives the values of the clean copybook."""
    for name, alter in {"nothing": str, **MARGINS, **SAVINGS}.items():
        gives_the_payment(name, alter(CLEAN))


@test
def two_changes():
    """So does a way of numbering or indenting together with a way of saving."""
    pairs = [(margin, saving) for margin in MARGINS for saving in SAVINGS]
    for margin, saving in random.Random(SEED).sample(pairs, 60):
        gives_the_payment(f"{margin} and {saving}", SAVINGS[saving](MARGINS[margin](CLEAN)))


@test
def cards_through_iconv():
    """A library member that was translated as it lay, with no line ends, is read as cards."""
    for name in ("sequence numbers", "both numbers"):
        lines = MARGINS[name](CLEAN.replace("payment", "pr\xe9l\xe8vement")).splitlines()
        gives_the_payment(name, "".join(line.ljust(80) for line in lines))


@test
def narrow_tabs():
    """Tabs of an unknown width give the same layout, or a message that names them."""
    expected = places(CLEAN)
    for width in (2, 3, 4):
        for name, margin in MARGINS.items():
            text = tabbed(width)(margin(CLEAN))
            result = weir("check", "--copybook", write("rec.cpy", text), status=None)
            if result.status == 0:
                equal(places(text), expected, f"layouts with {name} and tabs of {width}")
            else:
                result.says("rec.cpy:", "tabs")


@test
def titles():
    """Prose above the first entry is skipped with a warning; below it, it is an error."""
    for title in ("PAYMENT", "Client-record", "Record layout of payments", "# exported 2024",
                  "2024 payments", "=========", "Bob's layout, as of March."):
        gives_the_payment(title, f"{title}\n{CLEAN}")
    weir("check", "--copybook", write("rec.cpy", "Payment record\n" + CLEAN)).says(
        "rec.cpy:1:1:", "skipped as a title")
    refusal(CLEAN + "Payments end here\n", "rec.cpy:13:1:", "* in column 7")


@test
def listing_lines():
    """EJECT, SKIP, TITLE, section headers and debugging lines are no entries."""
    equal(places(cards("""
        WORKING-STORAGE SECTION.
        TITLE 'PAYMENTS'.
        01 R.
        EJECT
           05 A PIC 9
        SKIP2.
              COMP.
        """) + "      D    05 TRACE\n      D        PIC X.\n      D05 MORE PIC X.\n"),
          [("R", 0, 2), ("A", 0, 2)])


@test
def continuation():
    """Words and literals go on after a hyphen in column 7, even inside a doubled quote."""
    equal(places("\n".join([
        "           05 LONG-",
        "      -       NAME PIC X(1",
        "      * between",
        "      -    2) VALUE 'A. 05 B PIC X.".ljust(72) + "00000400",
        "      -    'C'.",
        "           05 Q PIC X(70) VALUE 'IT".ljust(71) + "'",
        "      -    ''S'.",
        "           05 E PIC",
        "              **9.",
    ])), [("LONG-NAME", 0, 12), ("Q", 12, 70), ("E", 82, 3)])


@test
def accented_comments():
    """Columns count characters, in UTF-8 or in a one-byte code."""
    text = "Müller     05 A PIC X(4) VALUE 'ÄÖÜß'".ljust(71) + ".00000100\n"
    for encoding in ("utf-8", "latin-1"):
        equal(places(text.encode(encoding)), [("A", 0, 4)])


@test
def past_column_72():
    """Text past column 72 is code where it ends the entry, and refused where it may be either."""
    entry = "           05 A PIC S9(5)"
    for column in range(66, 80):
        equal(places(entry.ljust(column) + "COMP-3.\n"), [("A", 0, 3)])
    equal(places("           05 A PIC".ljust(68) + "ZZ9.99.\n"), [("A", 0, 6)])
    equal(places(f"{entry}.".ljust(72) + "was COMP-3 until 1999.\n"), [("A", 0, 5)])
    equal(places("05 A PIC S9(5)".ljust(72) + "COMP-3\n VALUE 0.\n"), [("A", 0, 3)])
    for text in (entry.ljust(72) + "COMP-3\n               VALUE 0.\n",
                 entry.ljust(68) + "COMP-3\n               VALUE 0.\n",
                 "           05".ljust(72) + "NAME\n               PIC X.\n",
                 f"{entry}.".ljust(72) + "05 B PIC X.\n"):
        refusal(text, "rec.cpy:1:73:", "past column 72")


@test
def sequence_area():
    """What may be a comment mark or a clause in columns 1 to 6 is refused."""
    refusal(CLEAN + "*          05  OLD PIC X.\n", "rec.cpy:13:1:", "Move the * to column 7")
    refusal("           05 A PIC 9(5)\nSYNC   COMP.\n", "rec.cpy:2:1:", "sequence area")
    gives_the_payment("a banner", "*" * 60 + "\n* Payments\n" + CLEAN)


@test
def ebcdic_source():
    """A copybook still in EBCDIC is named as such, and read once its code page is."""
    members = "".join(f"{line:80}" for line in CLEAN.splitlines()).encode("cp037")
    refusal(members, "still in EBCDIC", "--source-ccsid")
    equal(change(members, RECORD, "--source-ccsid=37"), change(CLEAN, RECORD))


main()
