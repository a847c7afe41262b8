#!/usr/bin/python3
"""Copybooks are laid out as IBM Enterprise COBOL does, or refused with a place and a cause."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from cobol import cards, image, layout_of, places, refusal
from weirtest import equal, main, test, weir, write

MIB = 1 << 20


def sizes(clauses):
    text = "".join(f"05 F{i} {clause}.\n" for i, clause in enumerate(clauses))
    return dict(zip(clauses, (size for _, _, size in places(text))))


def names(text):
    return [name for name, _, _ in places(text)]


@test
def pictures_and_usages():
    """Each picture and usage takes the bytes that the Language Reference gives it."""
    expected = {
        "PIC X(3)A9": 5, "PICTURE IS XXBXX/0": 7, "PIC A(2) JUSTIFIED RIGHT": 2,
        "PIC S9(31)": 31, "PIC 9(3)PP": 3, "PIC SVPP9(3)": 3, "PIC 9(4) BLANK WHEN ZERO": 4,
        "PIC S99 SIGN IS LEADING": 2, "PIC S99 TRAILING SEPARATE CHARACTER": 3,
        "PIC $$,$$9.99CR": 11, "PIC ZZ9V99DB": 7, "PIC **,**9.99-": 10, "PIC £(4)9": 5,
        "PIC +9.9(3)E+99": 10, "PIC 99/99/9999": 10, "PIC 999.": 4, "PIC -(3)9PP": 4,
        "PIC 9 COMP-3": 1, "PIC S9(4) PACKED-DECIMAL": 3, "PIC S9(29)V99 COMPUTATIONAL-3": 16,
        "PIC 9 COMP": 2, "PIC S9(4) BINARY": 2, "PIC 9(5) COMP-4": 4, "PIC S9(7)V99 COMP-5": 4,
        "USAGE IS COMP PIC 9(10)": 8, "PIC S9(18) COMP": 8, "PIC S9(3)PPP COMP": 2,
        "COMP-1": 4, "USAGE COMP-2": 8, "POINTER": 4, "USAGE INDEX": 4, "FUNCTION-POINTER": 4,
        "PROCEDURE-POINTER": 8, "PIC N(3)": 6, "PIC NBN USAGE NATIONAL": 6, "PIC N DISPLAY-1": 2,
        "PIC G(2)B DISPLAY-1": 6, "PIC 9(3) NATIONAL": 6, "PIC ZZ9.9 NATIONAL": 10,
        "PIC S9(3) NATIONAL SIGN LEADING SEPARATE": 8,
    }
    equal(sizes(list(expected)), expected)


@test
def inheritance():
    """A group hands its usage and sign down, to the items that they suit."""
    equal(places(cards("""
        01 R.
           05 P COMP-3.
              10 PP.
                 15 A PIC S9(5).
           05 F COMP-2.
              10 B.
           05 S SIGN LEADING SEPARATE.
              10 C PIC S99.
              10 D PIC 99.
              10 E PIC S99 SIGN TRAILING.
              10 G PIC S99 COMP.
           05 N GROUP-USAGE NATIONAL.
              10 H PIC 99.
        """)), [("R", 0, 24), ("P", 0, 3), ("PP", 0, 3), ("A", 0, 3), ("F", 3, 8), ("B", 3, 8),
                ("S", 11, 9), ("C", 11, 3), ("D", 14, 2), ("E", 16, 2), ("G", 18, 2),
                ("N", 20, 4), ("H", 20, 4)])


@test
def slack_bytes():
    """SYNC puts slack after the item before, and aligns only COMP-2 to 8 bytes."""
    equal(places(cards("""
        01 R.
           05 A PIC X.
           05 G.
              10 B PIC S9(4) COMP SYNC.
              10 C PIC X.
           05 D PIC S9(18) COMP SYNCHRONIZED RIGHT.
           05 E PIC X.
           05 F PIC S9(18) COMP SYNC.
           05 H COMP-2 SYNC.
           05 I PIC X SYNC.
           05 J PIC S9(3) COMP-3 SYNC.
           05 K POINTER SYNC.
        """)), [("R", 0, 48), ("A", 0, 1), ("G", 2, 6), ("B", 2, 2), ("C", 4, 1), ("D", 8, 8),
                ("E", 16, 1), ("F", 20, 8), ("H", 32, 8), ("I", 40, 1), ("J", 41, 2), ("K", 44, 4)])


@test
def slack_in_tables():
    """An occurrence is padded to its largest boundary, and SYNC on a record reaches every item."""
    equal(places(cards("""
        01 R SYNC.
           05 A PIC X.
           05 T OCCURS 10.
              10 B PIC X.
              10 C PIC S9(6) COMP.
              10 D PIC S9(3) COMP.
              10 E PIC X(5).
           05 Z PIC X.
        """)), [("R", 0, 162), ("A", 0, 1), ("T", 1, 16), ("B", 1, 1), ("C", 4, 4), ("D", 8, 2),
                ("E", 10, 5), ("Z", 161, 1)])


@test
def tables():
    """Tables nest, and their keys and indexes take no room."""
    equal(places(cards("""
        05 G.
           10 N PIC 9.
        05 H.
           10 N PIC 99.
        05 T OCCURS 1 TO 3 TIMES DEPENDING ON N IN H
             ASCENDING KEY IS K OF T, L DESCENDING M INDEXED BY I J.
           10 K PIC X.
           10 L OCCURS 2 INDEXED X PIC XX.
           10 M PIC X.
        05 Z PIC X.
        """))[4:], [("T", 3, 6), ("K", 3, 1), ("L", 4, 2), ("M", 8, 1), ("Z", 21, 1)])


@test
def redefinitions():
    """What follows a set of views comes after the longest."""
    equal(places(cards("""
        05 A PIC X(4).
        05 B REDEFINES A.
           10 A PIC X.
           10 C REDEFINES A PIC XX.
        05 REDEFINES a PIC X(3) OCCURS 2.
        05 D REDEFINES B PIC X.
        05 Z PIC X.
        """)), [("A", 0, 4), ("B", 0, 2), ("A", 0, 1), ("C", 0, 2), ("FILLER", 0, 3), ("D", 0, 1),
                ("Z", 6, 1)])


@test
def views_of_an_outer_item():
    """A member may hold several views of an item that is only in the program."""
    equal(places(cards("""
        05 B REDEFINES BODY PIC X(2).
        05 C REDEFINES body PIC X(4).
        05 D PIC X.
        """))[-3:], [("B", 0, 2), ("C", 0, 4), ("D", 4, 1)])


@test
def records():
    """Several 01 and 77 levels are views of the same bytes; a lone 01's name is dropped."""
    equal(image("01 A.\n 05 X PIC X.\n77 B PIC XX.\n01 C REDEFINES A.\n 05 Y PIC X.\n", "C1C2"),
          {"a": {"x": "A"}, "b": "AB", "c": {"y": "A"}})
    equal(image("01 A REDEFINES ELSEWHERE.\n 05 X PIC X.\n", "C1"), {"x": "A"})
    equal(image("01 A PIC X.\n", "C1"), {"a": "A"})


@test
def uneven_levels():
    """An item belongs to the nearest item above it with a lower level."""
    equal(image("1 R.\n 5 G.\n 10 A PIC X.\n 7 B PIC X.\n 3 C PIC X.\n", "C1C2C3"),
          {"g": {"a": "A", "b": "B"}, "c": "C"})


@test
def renames():
    """A level 66 is listed with the bytes that it spans, and adds nothing to the output."""
    text = "01 R.\n 05 A PIC X.\n 05 B PIC XX.\n 05 C PIC X.\n66 BC RENAMES B THRU C OF R.\n"
    equal(places(text), [("R", 0, 4), ("A", 0, 1), ("B", 1, 2), ("C", 3, 1), ("BC", 1, 3)])
    equal(image(text, "C1C2C3C4"), {"a": "A", "b": "BC", "c": "D"})


@test
def values():
    """No form of VALUE or level 88 bears on the layout, whatever its literals hold."""
    equal(places(cards("""
        05 A PIC X(9) VALUE 'IT''S. *> '.
        05 B VALUE IS ALL "05 X PIC X." PIC X.
           88 B1 VALUES ARE 'A','B', 'C' THRU 'E'; SPACES X'00'.
           88 B2 VALUE LOW-VALUES WHEN SET TO FALSE IS 'N'.
        05 C PIC S9V9 VALUE -.5 COMP-3.
           88 C1 VALUE 1.5 THROUGH +2.0, 05 10.
        05 D COMP-1 VALUE +1.5E-03.
        05 E PIC N VALUE NX'0041'.
        05 F POINTER VALUE NULL.
        """)), [("A", 0, 9), ("B", 9, 1), ("C", 10, 2), ("D", 12, 4), ("E", 16, 2), ("F", 18, 4)])


@test
def labels():
    """Names become lower snake case, and distinct within their object."""
    equal(image(cards("""
        01 R.
           05 1ST-Name PIC X.
           05 A-B PIC X.
           05 A_B PIC X.
           05 FILLER.
              10 A-B PIC X.
              10 PIC X.
           05 A-B-2 PIC X.
           05 G.
              10 A-B PIC X.
           05 OCCURS 1.
              10 K PIC X.
           05 FILLER OCCURS 1.
              10 K PIC X.
           05 FILLER OCCURS 1 PIC X.
           05 :TAG:-ID PIC X.
        """), "ABCDEFGHIJK".encode("cp037")),
          {"_1st_name": "A", "a_b": "B", "a_b_3": "C", "a_b_4": "D", "a_b_2": "F",
           "g": {"a_b": "G"}, "filler": [{"k": "H"}], "filler_2": [{"k": "I"}], "tag_id": "K"})


@test
def copy_replacing():
    """COPY finds members beside the copybook, and replaces words, tags and parts of words."""
    write("addr.cpy", cards("05 :P:-CITY PIC X(LEN).\n05 OLD-ZIP-X PIC 9(5) COMP.\nCOPY 'in.txt'."))
    write("in.txt", "05 (Q)-END PIC X.\n")
    write("LIB/PACKED.CPY", cards("COMP-3"))
    equal(places(cards("""
        01 R.
           COPY ADDR REPLACING ==:P:== BY ==HOME== len BY 7
                ==(Q)== BY ==H== LEADING ==OLD-== BY ====.
           COPY ADDR SUPPRESS REPLACING ==:P:== BY ==WORK==
                ==X(LEN)== BY ==X== ==9(5)
                    COMP== BY ==9(5)== ==(Q)== BY ==W==
                TRAILING ==-X== BY ==-Y==.
           05 N PIC 9(5) COPY PACKED OF LIB. .
        """)), [("R", 0, 22), ("HOME-CITY", 0, 7), ("ZIP-X", 7, 4), ("H-END", 11, 1),
                ("WORK-CITY", 12, 1), ("OLD-ZIP-Y", 13, 5), ("W-END", 18, 1), ("N", 19, 3)])


@test
def replace_statement():
    """REPLACE holds until the next one, and only for whole words."""
    equal(names(cards("""
        REPLACE ==A== BY ==B==.
        05 A PIC X.
        05 A-1 PIC X.
        REPLACE OFF.
        05 A PIC X.
        """)), ["B", "A-1", "A"])


@test
def copy_errors():
    """An error in a member names the member; a missing or circular one names the COPY."""
    write("BAD.cpy", "\n05 A PIC Q.\n")
    write("LOOP.cpy", "COPY LOOP.\n")
    refusal("COPY BAD.", "BAD.cpy:2:10:", "the picture Q")
    refusal("01 R.\n COPY GONE.", "rec.cpy:2:7:", "GONE is not found", "GONE.cpy")
    refusal("COPY LOOP.", "LOOP.cpy:1:6:", "copies itself")
    refusal("COPY BAD REPLACING ==A BY B.", "rec.cpy:1:20:", "never closed")
    refusal("COPY BAD REPLACING ==== BY ==B==.", "rec.cpy:1:20:", "nothing to replace")
    refusal("01 R. COPY .", "rec.cpy:1:12:", "the name of a member")
    refusal("COPY BAD REPLACING A B.", "rec.cpy:1:22:", "expected BY")
    refusal("COPY BAD REPLACING LEADING ==A B== BY ==C==.", "a part of one word")
    refusal("COPY BAD\n05 B PIC X.", "rec.cpy:2:1:", "the period that ends COPY")


@test
def errors():
    """What the compiler would refuse is refused, with its line, column and cause."""
    for text, place, *phrases in [
        ("*> nothing", "1:1", "describes no fields"),
        ("05 A PIC X\n05 B PIC X.", "2:1", "End the entry on line 1 with a period"),
        ("05 A PIC X.\n05 B PIC X(1", "2:10", "no count"),
        ("05 A PIC X.\n05 B PIC 9", "2:11", "cut short"),
        ("05 A PIC 9.\n88 B VALUE 1\n05 C PIC X.", "3:4", "expected a value, found C"),
        ("05 T PIC X OCCURS 2 INDEXED BY I\n05 C PIC X.", "2:1", "with a period"),
        ("05 A PIC X.\nO5 B PIC X.", "2:1", "expected a level number"),
        ("O5 A PIC X.\n05 B PIC X.", "1:1", "expected a level number"),
        ("05 A PIC X.\n50 B PIC X.", "2:1", "expected a level number"),
        ("05 A PIC 9 COMP3.", "1:12", "Did you mean COMP-3?"),
        ("05 A PIC 9 COMP-X.", "1:12", "COMP-X is not supported"),
        ("05 A PIC 9 COMP COMP-3.", "1:17", "contradicts"),
        ("05 A PIC X VALUE 'A.", "1:18", "no closing quote"),
        ("05 A PIC .", "1:10", "expected a picture", "a period"),
        ("05 A PIC 9 USAGE IS SIGN.", "1:21", "expected a usage"),
        ("05 A PIC 9 USAGE COMP-X.", "1:18", "COMP-X is not supported"),
        ("05 A PIC S9 SIGN IS SEPARATE.", "1:21", "LEADING or TRAILING"),
        ("05 A PIC X OCCURS MANY.", "1:19", "a number of occurrences"),
        ("05 A PIC 9 BLANK WHEN EMPTY.", "1:23", "expected ZERO"),
        ("05 A PIC 9 DISPLAY-1.", "1:1", "does not go with its usage"),
        ("05 A PIC N USAGE DISPLAY.", "1:1", "does not go with its usage"),
        ("05 A PIC X.\n66 B.", "2:1", "needs RENAMES"),
        ("05 A PIC X.\n66 B RENAMES A.\n05 C PIC X.", "3:1", "follows a level 66"),
        ("05 A PIC X(0).", "1:10", "no count"),
        ("05 A PIC X(:N:).", "1:10", "no count"),
        ("05 A PIC 9S9.", "1:10", "S that is not its first"),
        ("05 A PIC 9V9V9.", "1:10", "more than one V"),
        ("05 A PIC 9P9.", "1:10", "has Ps"),
        ("05 A PIC S9.9.", "1:10", "is edited"),
        ("05 A PIC XZ.", "1:10", "do not go together"),
        ("05 A PIC X COMP-3.", "1:1", "does not go with its usage"),
        ("05 A PIC 9 COMP-1.", "1:1", "does not go with its usage"),
        ("05 A PIC 9 SIGN LEADING.", "1:1", "has a SIGN clause"),
        ("05 A PIC S9 NATIONAL.", "1:1", "no separate sign"),
        ("05 G COMP.\n10 A PIC 9 COMP-3.", "2:1", "contradicts that of the group"),
        ("05 A.\n05 B PIC X.", "1:1", "A has neither a picture nor items"),
        ("05 A PIC X.\n10 B PIC X.", "2:1", "inside A, which is elementary"),
        ("05 A PIC X.\n01 B PIC X.", "2:1", "items before it are in none"),
        ("01 A PIC X OCCURS 2.", "1:12", "level 01 cannot have OCCURS"),
        ("05 A PIC X OCCURS 0.", "1:12", "from 0 to 0"),
        ("05 A PIC X OCCURS 1 TO 2.", "1:12", "no DEPENDING ON"),
        ("05 A PIC X OCCURS 2 DEPENDING N.\n05 N PIC 9.", "1:31", "no field N comes before"),
        ("05 N PIC X.\n05 A PIC X OCCURS 2 DEPENDING N.", "2:31", "not a whole number"),
        ("05 N PIC 9 OCCURS 2.\n05 A PIC X OCCURS 2 DEPENDING N.", "2:31", "in the table N"),
        ("05 N PIC 9.\n05 N PIC 9.\n05 A PIC X OCCURS 2 DEPENDING N.", "3:31", "line 1 and line 2"),
        ("05 A PIC X.\n05 B PIC X.\n05 C REDEFINES A PIC X.", "3:16", "not the item before C"),
        ("05 N PIC 9.\n05 A PIC X OCCURS 2 DEPENDING N.\n05 B REDEFINES A PIC X.", "3:1",
         "may hold OCCURS DEPENDING ON"),
        ("05 A PIC X.\n05 B PIC XX.\n05 C REDEFINES B PIC 9 COMP SYNC.", "3:1", "boundary"),
        ("05 A PIC X.\n05 B PIC X.\n66 C RENAMES B THRU A.", "3:1", "from the first to the last"),
    ]:
        refusal(text, f"rec.cpy:{place}:", *phrases)


def size_of(text):
    return layout_of(write("rec.cpy", text))["bytes"]


@test
def limit_of_digits():
    """A number may have 31 digits, or 18 if it is binary."""
    equal(size_of("05 A PIC 9(30)P.\n05 B PIC 9(18) COMP."), 38)
    refusal("05 A PIC 9(31)P.", "limit of 31 digits")
    refusal("05 A PIC 9(19) COMP.", "limit of 18 digits")


@test
def limit_of_record():
    """A record may have 16 MiB, and no size past that wraps around."""
    equal(size_of(f"05 A PIC X({8 * MIB}) OCCURS 2."), 16 * MIB)
    for text in (f"05 A PIC X({16 * MIB}).\n05 B PIC X.", f"05 A PIC X({2**32 + 1}).",
                 f"05 A PIC N({2**31 + 1}).", "05 A PIC X(65536) OCCURS 65536.",
                 f"05 A PIC X OCCURS {2**32 + 1}."):
        refusal(text, "limit of 16", "for a record")


@test
def limit_of_fields():
    """A layout may have a million fields with its tables full."""
    equal(size_of("05 T OCCURS 1000.\n10 A PIC X OCCURS 999."), 999000)
    refusal("05 T OCCURS 1000.\n10 A PIC X OCCURS 999.\n05 Z PIC X.", "rec.cpy:3:1:",
            "limit of 1,000,000 fields")


@test
def deepest_nesting():
    """All 49 levels can be used."""
    text = "".join(f"{level:02} G{level}.\n" for level in range(1, 49)) + "49 A PIC X.\n"
    equal(len(places(text)), 49)


@test
def limit_of_source():
    """A source may have 16 MiB."""
    text = ("05 A PIC X.\n" + ("*> " + "-" * 1020 + "\n") * 16384)[:16 * MIB]
    equal(size_of(text), 1)
    refusal(text + "-", "rec.cpy", "16")


@test
def limit_of_copy_depth():
    """COPY may nest 32 deep."""
    for depth in range(33):
        write(f"M{depth}.cpy", f"COPY M{depth + 1}.\n" if depth < 32 else "05 A PIC X.\n")
    equal(size_of("COPY M1."), 1)
    refusal("COPY M0.", "M31.cpy:1:6:", "limit of 32")


@test
def limit_of_expansion():
    """A few lines cannot ask for more than 10,000 copies or 16 MiB of text."""
    write("ONE.cpy", "05 PIC X.\n")
    equal(size_of("COPY ONE.\n" * 10000), 10000)
    refusal("COPY ONE.\n" * 10001, "rec.cpy:10001:6:", "limit of 10,000 COPY statements")
    write("NOTES.cpy", "*> " + "-" * MIB)
    refusal("COPY NOTES.\n" * 16, "rec.cpy:16:6:", "longer than the limit of 16")
    refusal(f"REPLACE ==A== BY =={'B' * MIB}==.\n" + "05 A PIC X.\n" * 16,
            "longer than the limit of 16")


@test
def limits_of_words():
    """A name may have 128 bytes, a picture 255, and a REPLACE or a reference 1,000 candidates."""
    for limit, text_of, phrase in [
        (128, lambda n: f"05 {'A' * n} PIC X.", "limit of 128 bytes"),
        (255, lambda n: f"05 A PIC {'X' * n}.", "is too long"),
        (1000, lambda n: "REPLACE\n" + "==B== BY ==C==\n" * n + ".\n05 A PIC X.", "1,000 words"),
        (1000, lambda n: "05 N PIC 9.\n" * (n - 1) + "05 G.\n10 N PIC 9.\n"
         "05 T PIC X OCCURS 1 DEPENDING N OF G.", "1,000 fields"),
    ]:
        assert size_of(text_of(limit)) > 0
        refusal(text_of(limit + 1), phrase)


@test
def many_fields():
    """Tens of thousands of fields of one name, each redefined, all get a label."""
    record = image("05 A PIC X.\n05 A REDEFINES A PIC X.\n" * 20000, bytes([0xC1]) * 20000)
    equal(list(record), ["a"] + [f"a_{i}" for i in range(2, 40001)])


@test
def inline_text():
    """A copybook inside a script is read alike, and its errors give the script's line."""
    script = ("DESCRIPTION COBOL /+\n  01 R.\n    05 A PIC {}.\n+/ AS R;\n"
              "DATASTORE cdc://here/x OF IMSCDC AS FEED DESCRIBED BY R;\n")
    weir("check", "--script", write("bad.sqd", script.format("Q")),
         status=1).says("bad.sqd:3:14:", "the picture Q")


main()
