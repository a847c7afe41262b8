#!/usr/bin/python3
"""What a script does with each change: conditions, functions, routes, views and hiding."""

import hmac
import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))

import operator
import random
import shutil
from decimal import Decimal

import extracts
import imslog
import server
from kafka import Cluster, java_partition
from random_layouts import Layout
from scripting import (DBD, DESCRIPTIONS, SOURCE, STCK, TARGET, account, change, copybook, customer,
                       images, packed, run, run_flat, script, text, write_bank, write_log)
from weirtest import SEED, equal, main, parse_lines, test, weir, write

CHANGES = [customer(), account(12550), account(-500, 12550), account(None, -500),
           customer("Bob", "C00043")]
CARD = "4111222233334444"
KEY = "a key of at least sixteen bytes"
HASH_KEY = "HASH KEY ENVIRONMENT CARD_KEY"


def passed(condition):
    return [c["seq"] for c in run(script(f"IF {condition} {{ REPLICATE(OUT) }}"), CHANGES).changes]


def lines(path):
    return parse_lines(pathlib.Path(path).read_bytes())


def hashed(value):
    return hmac.new(KEY.encode(), value.encode(), "sha256").hexdigest().upper()


def assert_hidden(result, secret=CARD[:12]):
    everything = result.out.decode() + result.err
    for part in (secret[i:i + 6] for i in range(len(secret) - 5)):
        assert part not in everything and text(part).hex().upper() not in everything, everything


@test
def conditions():
    """Conditions read fields, keys and the operation; a field of another segment is null."""
    for condition, expected in {
            "CUST-NAME = 'Ada'": [1],
            "'Ada  ' = customer.cust_name": [1],
            "CUST-NAME <> 'Ada'": [2, 3, 4, 5],
            "CUST-NAME = 'longer than the field'": [],
            "CUST-NAME > 'Ada'": [5],
            "CUST-NAME = X'C2968240404040404040'": [5],
            "CUST-ID = 'C00042'": [1, 2, 3, 4],
            "ACCT-BAL >= 125.5": [2],
            "ACCT-BAL = -5": [3, 4],
            "ACCT-BAL < .5": [3, 4],
            "ACCT-BAL <> @BEFORE(ACCT-BAL) AND CDCOP(FEED) = 'R'": [3],
            "ISNULL(CDCBEFORE(ACCT-BAL))": [1, 2, 5],
            "NOT (ACCT-BAL < 0 OR CUST-NAME = 'Bob')": [1, 2],
            "ACCT-BAL < 0 AND CDCOP() = 'D' OR CUST-NAME = 'Bob'": [4, 5],
            "ABS(ACCT-BAL) = 5 AND RECNAME(FEED) != 'CUSTOMER'": [3, 4]}.items():
        equal(passed(condition), expected, condition)


@test
def logic():
    """Random mixtures of AND, OR and NOT, over fields and constants, agree with Python's."""
    rng = random.Random(SEED)

    def condition(depth):
        if depth == 0 or rng.random() < 0.2:
            return f"{rng.choice('ABC01')} = 1"
        left, right = condition(depth - 1), condition(depth - 1)
        return rng.choice([f"NOT {left}", f"({left})", f"{left} AND {right}", f"{left} OR {right}"])

    def holds(source, row):
        return eval(source.lower().replace("=", "=="), dict(zip("abc", map(int, row))))

    pairs = [(condition(5), condition(3)) for _ in range(100)]
    body = "".join(f"IF {first} user_data = 'x' ELSE IF {second} user_data = 'y' "
                   "ELSE user_data = 'z' REPLICATE(OUT)\n" for first, second in pairs)
    rows = [f"{n:03b}" for n in range(8)]
    result = run_flat(["05 A PIC 9", "05 B PIC 9", "05 C PIC X"], map(text, rows), body,
                      options="METADATA (user_data)")
    equal([c["user_data"] for c in result.changes],
          ["x" if holds(first, row) else "y" if holds(second, row) else "z"
           for row in rows for first, second in pairs])


@test
def comparisons_of_numbers():
    """Numbers of every usage compare with constants as Python's do."""
    rng = random.Random(SEED)
    values = [rng.choice([-1, 1]) * rng.randrange(10 ** rng.randrange(1, 6)) for _ in range(150)]
    records = [packed(v, 16) + text(f"{v:+06}") + v.to_bytes(4, "big", signed=True) for v in values]
    items = ["05 P PIC S9(29)V99 COMP-3", "05 Z PIC S999V99 SIGN LEADING SEPARATE",
             "05 B PIC S9(7)V99 COMP"]
    for symbol, holds in {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le,
                          ">": operator.gt, ">=": operator.ge}.items():
        for thousandths in 0, 10 * rng.choice(values), 10 * rng.choice(values) + 5, -10 ** 40:
            whole, fraction = divmod(abs(thousandths), 1000)
            constant = f"{'-' * (thousandths < 0)}{whole}.{fraction:03}"
            body = " ".join(f"IF {f} {symbol} {constant} {{ REPLICATE(OUT) }}" for f in "PZB")
            equal([i["B"] * 100 for i in images(run_flat(items, records, body))],
                  [v for v in values for _ in "PZB" if holds(10 * v, thousandths)], body)


@test
def condition_on_invalid():
    """A condition gives an invalid field its INVALID rule, so a filter hides no bad data."""
    items, records = ["05 N PIC 99"], [text("07"), text("x7")]
    body = "IF N > 5 { REPLICATE(OUT) }"
    run_flat(items, records, body, status=1).says("N of FLAT", "A7F7", "position")
    equal(images(run_flat(items, records, body, fields="INVALID N SETNULL;")), [{"N": 7}])
    equal(images(run_flat(items, records, body, fields="INVALID N SET '9';")), [{"N": 7}, {"N": 9}])


@test
def condition_after_table():
    """A field after a DEPENDING ON table is read where it lies, and a cut one as far as it goes."""
    items = ["05 N PIC 9", "05 T PIC X OCCURS 0 TO 3 DEPENDING ON N", "05 M PIC XX"]
    result = run_flat(items, [text("0ok"), text("2okno"), text("2nook")],
                      "IF M = 'ok' { REPLICATE(OUT) }")
    equal([i["T"] for i in images(result)], [[], ["n", "o"]])
    equal(images(run_flat(["05 M PIC X(4)"], [text("ok"), text("oka")],
                          "IF M = 'ok' { REPLICATE(OUT) }")), [{"M": "ok"}])


@test
def condition_on_each_kind():
    """A condition reads floats, stripped text, numbers after a table, and a key with no data."""
    def chosen(items, records, condition, **how):
        return [c["after_image"]["ID"] for c in run_flat(
            ["05 ID PIC X", *items], [text(name) + record for name, record in zip("abc", records)],
            f"IF {condition} {{ REPLICATE(OUT) }}", **how).changes]

    # X'41180000' is 1.5, X'C1180000' -1.5, and X'42640000' 100.
    floats = [bytes.fromhex(stored) for stored in ("41180000", "C1180000", "42640000")]
    equal(chosen(["05 F COMP-1"], floats, "F = 1.5"), ["a"])
    equal(chosen(["05 F COMP-1"], floats, "F > -1"), ["a", "c"])
    equal(chosen(["05 T PIC XXX"], [text("x  "), text("x y")], "STRING(T, '|') = 'x|'",
                 options="STRIP TRAILING SPACES"), ["a"])
    equal(chosen(["05 N PIC 99"], [text("07"), text("x7")], "STRING(N, '|') = '|'",
                 fields="INVALID N SETSPACE;"), ["b"])
    # In page 939, X'4562' is 日, and X'4040' the blank of double bytes.
    for literal in "日", "日\u3000":
        equal(chosen(["05 G PIC G(2) DISPLAY-1"], [b"\x45\x62\x40\x40", b"\x45\x62\x45\x62"], f"G = '{literal}'",
                     options="DATA ENCODING SCHEME = 939"), ["a"])
    table = ["05 N PIC 9", "05 T PIC X OCCURS 0 TO 3 DEPENDING ON N", "05 M PIC S9V9 COMP-3"]
    equal(chosen(table, [text("0") + packed(-15, 2), text("2xx") + packed(15, 2), text("1x")], "M > 0"), ["b"])

    log = imslog.Log()
    log.commit(*(imslog.change("BANKDB", "ACCT", "DLET", key=text(f"C00042{number}")) for number in ("A10001", "A10002")))
    write_bank()
    write("keyed.sqd", script("IF ACCT-NO = 'A10002' { REPLICATE(OUT) }"))
    equal([c["seq"] for c in weir("convert", "--script=keyed.sqd", write("keys.log", log.bytes())).changes], [2])


def single_fields(entries):
    """The names of the elementary fields that are in no table."""
    table_level = None
    for level, name, *clauses in map(str.split, entries):
        if table_level is None or level <= table_level:
            table_level = level if "OCCURS" in clauses else None
        if table_level is None and name != "FILLER" and clauses[:1] not in ([], ["REDEFINES"]):
            yield name


def members(image):
    for name, value in image.items():
        yield from members(value) if isinstance(value, dict) else [(name, value)]


@test
def reads_what_is_shown():
    """Wherever a field lies, and under any options, a script reads the value that the image shows."""
    rng = random.Random(SEED)
    for _ in range(30):
        layout = Layout(rng)
        layout.entries.insert(1, "05 LEAD-IN PIC X OCCURS 0 TO 4 DEPENDING ON COUNT-NO")
        layout.items.insert(0, (4, lambda count, _: text("x" * count)))
        names = list(single_fields(layout.entries))
        options = rng.sample(["PSEUDO NULL = NO", "STRIP NULLS", "STRIP TRAILING SPACES"], rng.randint(0, 3))
        flag = extracts.script(layout.entries, ", ".join(["METADATA (user_data)", *options]),
                               "INVALID FEED.ALLNUM SETNULL; INVALID FEED.ALLCHAR SETNULL;")
        body = "".join(f"IF ISNULL({name}) user_data = 'null' ELSE user_data = STRING('=', {name}) "
                       "REPLICATE(OUT)\n" for name in names)
        write("rec.sqd", pathlib.Path("rec.sqd").read_text().replace("REPLICATE(OUT)", body))
        changes = weir("convert", flag, *extracts.extract(*(layout.record() for _ in range(12)))).changes
        for name, c in zip(names * 12, changes, strict=True):
            shown, read = dict(members(c["after_image"])).get(name), c["user_data"]
            equal(None if read == "null" else read[1:] if isinstance(shown, str) else Decimal(read[1:]),
                  shown, name)


@test
def reads_replacements():
    """What replaces an invalid number is no null, and has the field's decimals in a script too."""
    for entry, action, read, shown in [("PIC 9V99", "SETZERO", "0.00", 0), ("PIC 9V99", "SET 1.5", "1.50", 1.5),
                                       ("PIC 9V99", "SET 'n/a'", "n/a", "n/a"), ("COMP-2", "SET 1.5", "1.5", 1.5)]:
        c, = run_flat([f"05 N {entry}"], [text("bad")], "IF NOT ISNULL(N) REPLICATE(OUT)",
                      options="METADATA (user_data = N)", fields=f"INVALID N {action};").changes
        equal((c["user_data"], c["after_image"]["N"]), (read, shown))


@test
def functions():
    """Each function gives its value, for constants and for fields alike."""
    expected = {
        "CDCOP(FEED)": "R", "RECNAME(FEED)": "ACCOUNT", "cdc_tbname()": "ACCOUNT",
        "IMSSEG(FEED)": "ACCT", "IMSDBD(FEED)": "BANKDB", "CDCSTCK(FEED)": f"{STCK:016X}",
        "CDCTSTMP(FEED)": "2024-03-05-14.07.09.123456", "CDCTSTMPPK(FEED)": "20240305140709123456",
        "CDCEPOCH(FEED)": "1709647629", "LEFT(CDCUOW(FEED), 8)": "C9D4E2F1",
        "CDCRAW(FEED)": "C1F1F0F0F0F1000000500D",
        "GET_RAW_RECORD(FEED, BEFORE)": "C1F1F0F0F0F1000012550C",
        "MAP_BEFORE(ACCT-BAL)": "125.50", "ABS(ACCT-BAL)": "5.00", "ABS('+5')": "5",
        "C2X(ACCT-BAL)": "000000500D",
        "C2X('é')": "C3A9", "STRING(ACCT-NO, CUST-NAME, 7)": "A100017", "TRIM('  a b ')": "a b",
        "LEFT('Zoë', 9)": "Zoë", "RIGHT('Zoë', 2)": "oë", "RIGHT(ACCT-NO, 0)": "",
        "SUBSTR(ACCT-NO, 2, 3)": "100", "SUBSTR('ëab', 2)": "ab", "SUBSTR(ACCT-NO, 9)": "",
        "TRANSLATE(ACCT-NO, 'A10', 'é2')": "é22", "TRANSLATE(ACCT-NO, '1', '7')": "A70007"}
    body = "".join(f"user_data = {call} REPLICATE(OUT)\n" for call in expected)
    result = run(script(body, options="METADATA (user_data)"), [account(-500, 12550)])
    equal(dict(zip(expected, (c["user_data"] for c in result.changes))), expected)


@test
def statements():
    """CASE takes its first match, and procedures, WHERE, ELSE IF, DO and variables all run."""
    procedures = """DECLARE V 3 'unset'; DECLARE LIMIT 9 100;
        CREATE PROC GRADE AS SELECT {
            IF ACCT-BAL > LIMIT { V = 'high' } ELSE IF CDCOP(FEED) = 'D' { V = 'end' }
            ELSE { V = 'lo' V = STRING(V, 'w') V = V }
        } FROM FEED;"""
    body = """CASE RECNAME(FEED)
                WHEN 'NONE', 'ACCOUNT' DO CALLPROC(grade) END
                WHEN 'ACCOUNT' { V = 'not' }
                OTHERWISE { CASE WHEN CUST-NAME = 'Ada' { V = 'A' } OTHERWISE { V = 'B' } }
              WHERE (V <> 'B') { REPLICATE(OUT) }"""
    result = run(script(body, options="METADATA (user_data = V)", fields=procedures), CHANGES)
    equal([c["user_data"] for c in result.changes], ["A", "hig", "low", "end"])


@test
def messages():
    """OUTMSG logs in the order of the changes; with code 8 it stops before the unit."""
    units = [[account(n)] for n in range(1, 6001)] + [[account(7), account(-1)], [account(8)]]
    body = """OUTMSG(0, STRING('saw ', ACCT-BAL))
              IF ACCT-BAL < 0 { OUTMSG(8, STRING('overdrawn: ', ACCT-NO)) }
              REPLICATE(OUT)"""
    result = run(script(body), *units, flags=["--threads", 3], status=1)
    result.says("engine.sqd:12:33", "overdrawn: A10001")
    equal(len(result.changes), 6000)
    equal([line.split("saw ")[1] for line in result.err.splitlines() if "saw " in line],
          [f"{n // 100}.{n % 100:02}" for n in range(1, 6001)])


@test
def targets():
    """Each target gets the segments that describe it, and SETURL sends a change elsewhere."""
    stores = SOURCE + """DATASTORE c.jsonl OF JSON AS C DESCRIBED BY CUSTOMER FOR INSERT;
                         DATASTORE DD:ALL OF JSON AS A DESCRIBED BY CUSTOMER ACCOUNT;"""
    run(script("REPLICATE(C) REPLICATE(A, FEED)", stores=stores, into="C, A"), CHANGES,
        flags=["ALL=a.jsonl"])
    equal([[c["seq"] for c in lines(f"{name}.jsonl")] for name in "ca"], [[1, 5], [1, 2, 3, 4, 5]])

    body = """IF ACCT-BAL < 0 { SETURL(OUT, 'red') } ELSE { SETURL(OUT, STRING(IMSSEG(), '.x')) }
              REPLICATE(OUT)"""
    equal(run(script(body), CHANGES).changes, [])
    equal([[c["seq"] for c in lines(name)] for name in ("red", "CUST.x", "ACCT.x")],
          [[3, 4], [1, 5], [2]])
    equal(len(run(script(body), CHANGES, flags=["--to", "-"]).changes), 5)


@test
def topics_and_keys():
    """SETURL chooses a topic, and SETURLKEY the key, which then chooses the partition."""
    with Cluster() as cluster:
        black, red = cluster.topic("black"), cluster.topic("red")
        body = f"""IF ACCT-BAL < 0 {{ SETURL(OUT, 'kafka:///{red}') }}
                   ELSE {{ SETURL(OUT, 'kafka:///{black}') }}
                   SETURLKEY(OUT, STRING(CDCOP(), '-', CUST-ID)) REPLICATE(OUT)"""
        run(script(body, stores=SOURCE + TARGET.replace("'-'", f"kafka:///{black}")), CHANGES)
        for topic, keys in (black, "I-C00042 I-C00042 I-C00043"), (red, "R-C00042 D-C00042"):
            messages = sorted(cluster.read(topic), key=lambda m: m.position)
            equal([m.key for m in messages], keys.encode().split())
            if cluster.mock:
                equal([m.partition for m in messages], [java_partition(m.key, 3) for m in messages])


@test
def undescribed():
    """Segments and databases with no description are skipped, unless ACCEPT ALL takes them."""
    note = change("NOTE", text("C0004201"), b"\0\6" + text("01hi"))
    changes = [note, {**customer(), "database": "OTHERDB"}, customer()]
    equal([c["seq"] for c in run(script(), changes).changes], [3])
    result = run(script(stores=SOURCE.replace(";", " ACCEPT ALL;") + TARGET), changes)
    equal([(c["alias"], c["seq"]) for c in result.changes], [("NOTE", 1), ("CUSTOMER", 3)])


@test
def remap():
    """REMAP reads a segment by another description."""
    write("halves.cpy", copybook("01 H", "   05 FILLER PIC X(6)", "   05 INITIAL-OF PIC X"))
    body = """IF CUST-NAME = 'Bob' {
                  REMAP(FEED, SHORT, GET_RAW_RECORD(FEED, AFTER), GET_RAW_RECORD(FEED, BEFORE))
                  IF INITIAL-OF = 'B' { REPLICATE(OUT, SHORT) }
              } ELSE { REPLICATE(OUT) }"""
    descriptions = DESCRIPTIONS + "DESCRIPTION COBOL halves.cpy AS SHORT;\n"
    changes = run(script(body, descriptions=descriptions), CHANGES).changes
    equal([c["alias"] for c in changes], ["CUSTOMER", "ACCOUNT", "ACCOUNT", "ACCOUNT", "SHORT"])
    equal(changes[4]["after_image"], {"INITIAL-OF": "B"})


@test
def redefine():
    """REDEFINE shows the view that a field's value chooses, however that value is stored."""
    for picture, values, first, others in [
            ("XX", "'A', X'00'", [text("A "), bytes(2)], [text("AB")]),
            ("99", "7", [text("07"), text(" 7")], [text("17")]),
            ("S9V9", "-1.2, 0", [b"\xF1\xD2", b"\xF1\xB2", b"\xF0\xD0"], [b"\xF1\xC2"]),
            ("S9 SIGN LEADING SEPARATE", "-3, 4", [text("-3"), text("+4")], [text("+3"), text("-4")]),
            ("99 BLANK WHEN ZERO", "0", [text("00"), text("  ")], [text("01")]),
            ("S999 COMP-3", "12", [b"\x01\x2C", b"\x01\x2F"], [b"\x01\x2D"]),
            ("S9(4) COMP", "-2", [b"\xFF\xFE"], [b"\x00\x02"])]:
        items = [f"05 K PIC {picture}", "05 A PIC X", "05 B REDEFINES A PIC 9"]
        result = run_flat(items, [k + text("5") for k in first + others],
                          fields=f"REDEFINE A WHEN K = {values};")
        equal([i.get("A") for i in images(result)], ["5"] * len(first) + [None] * len(others))


@test
def redefine_with_nulls():
    """Under STRIP NULLS, a control field chooses by the text that it shows."""
    for picture, controls in ("XXX", [b"\xD7\0\0", b"\xD7\0\x40", b"\xD7\0\xD7"]), \
                             ("NN USAGE NATIONAL", [b"\0P\0\0", b"\0P\0 ", b"\0P \0"]):
        items = [f"05 K PIC {picture}", "05 A PIC X", "05 B REDEFINES A PIC 9"]
        result = run_flat(items, [k + text("5") for k in controls], options="STRIP NULLS",
                          fields="REDEFINE A WHEN K = 'P';")
        equal([i.get("A") for i in images(result)], ["5", "5", None])


@test
def redefine_after_table():
    """After a DEPENDING ON table, a control field may come after its view, or within any."""
    table = ["05 N PIC 9", "05 T PIC X OCCURS 0 TO 3 DEPENDING ON N"]
    for views, expected in [
            (["05 A PIC X", "05 B REDEFINES A PIC 9", "05 K PIC X"], [{"A": "5", "K": "A"}, {"B": 6, "K": "B"}]),
            (["05 A", "10 FILLER PIC X", "10 K PIC X", "05 B REDEFINES A PIC XX"], [{"A": {"K": "A"}}, {"B": "6B"}])]:
        result = run_flat(table + views + ["05 FILLER PIC XXX"], [text("05ABBB"), text("1t6BAAA")],
                          fields="REDEFINE A WHEN K = 'A'; REDEFINE B WHEN K = 'B';")
        equal([{name: value for name, value in i.items() if name not in "NT"} for i in images(result)], expected)


@test
def hiding():
    """DROP, MASK and HASH hide a field and every other view of its bytes, but no more."""
    items = ["05 A PIC X", "05 PAN PIC X(16)", "05 PARTS REDEFINES PAN", "   10 BIN PIC 9(6)",
             "   10 DIGIT PIC X OCCURS 10", "05 SAME REDEFINES PAN PIC X(16)", "05 Z PIC X"]

    def hide(command):
        return images(run_flat(items, [text(f"a{CARD}z")], f"IF PAN = '{CARD}' REPLICATE(OUT)",
                               fields=command, options=HASH_KEY, env={"CARD_KEY": KEY}))[0]

    parts = {"BIN": "******", "DIGIT": ["*"] * 10}
    for command, value in ("MASK PAN KEEP 4;", "*" * 12 + "4444"), ("HASH PAN;", hashed(CARD)):
        equal(hide(command), {"A": "a", "PAN": value, "PARTS": parts, "SAME": value, "Z": "z"})
    equal({k: v for k, v in hide("DROP PAN;").items() if v != {}}, {"A": "a", "Z": "z"})
    equal(hide("DROP PARTS, A;"), {"Z": "z"})
    equal(hide("MASK A;")["PAN"], CARD)
    equal(hide("MASK BIN;")["PARTS"], {"BIN": "******", "DIGIT": list(CARD[6:])})


@test
def hiding_in_tables():
    """A field in a table is hidden without its neighbours, and one that slides wherever it goes."""
    items = ["05 T OCCURS 2", "   10 S PIC X", "   10 O PIC X"]
    equal(images(run_flat(items, [text("1a2b")], fields="MASK S;")),
          [{"T": [{"S": "*", "O": "a"}, {"S": "*", "O": "b"}]}])

    items = ["05 N PIC 9", "05 T PIC X(16) OCCURS 0 TO 1 DEPENDING ON N", "05 PAN PIC X(16)"]
    records = [text("0" + CARD), text("1" + "sixteen letters." + CARD), text("7" + CARD)]
    rules = "MASK PAN; INVALID FEED.ALLNUM SETNULL; INVALID FEED.ALLCHAR SETNULL;"
    result = run_flat(items, records, fields=rules)
    equal(images(result)[1]["T"], ["sixteen letters."])
    assert_hidden(result)
    assert_hidden(run_flat(items + ["01 OTHER-VIEW PIC X(17)"], records, fields=rules))


class LayoutWithSecrets(Layout):
    """Some of its fields are full of whichever byte `secret` is."""

    def __init__(self, rng):
        self.hidden, self.secret = [], None
        super().__init__(rng)

    def item(self, level, may_vary, clauses=""):
        first = len(self.entries)
        size, draw = super().item(level, may_vary, clauses)
        entry = self.entries[-1]
        if (len(self.entries) > first + 1 or "FILLER" in entry or ("OCCURS" in entry and not clauses)
                or self.rng.random() < 0.8):
            return size, draw
        self.hidden.append(entry.split()[1])
        return size, lambda count, dirt: self.secret * size


@test
def dropped_bytes_leave_no_trace():
    """In random layouts, what a dropped field holds changes nothing that Weir writes or says."""
    rng = random.Random(SEED)
    for _ in range(int(os.environ.get("WEIR_ROUNDS", "30"))):
        layout = LayoutWithSecrets(rng)
        others = rng.choice([[], ["01 OTHER-VIEW", *(f"05 V{n} PIC X({rng.randint(1, 30)})" for n in range(9))]])
        action = rng.choice(["SETNULL", "KEEP"])
        flag = extracts.script(layout.entries + others, rules="".join(f"DROP {name};" for name in layout.hidden)
                               + f"INVALID FEED.ALLNUM {action}; INVALID FEED.ALLCHAR {action};")
        state, results = rng.getstate(), []
        for layout.secret in b"\xF1", b"\x81":
            rng.setstate(state)
            result = weir("convert", flag, *extracts.extract(*(layout.record() for _ in range(20))))
            results.append([result.changes, result.err])
        equal(*results)


@test
def hiding_a_stand_in():
    """The value that an INVALID rule puts in a hidden field's place is hidden like any other."""
    stand_in = "a stand-in that is far longer than the field"
    for hiding, expected in ("MASK T KEEP 5;", "*" * 39 + "field"), ("HASH T;", hashed(stand_in)):
        result = run_flat(["05 T PIC N USAGE NATIONAL"], [b"\xD8\x00"], options=HASH_KEY, env={"CARD_KEY": KEY},
                          fields=f"INVALID T SET '{stand_in}'; {hiding}")
        equal(images(result), [{"T": expected}])


@test
def hiding_in_faults():
    """A hidden field's bytes are not in `invalid`, in a kept value or in an error."""
    items, records = ["05 PAN PIC 9(16)"], [text(CARD[:15] + "x")]
    for action in "SETNULL", "KEEP":
        assert_hidden(run_flat(items, records, fields=f"MASK PAN KEEP 2; INVALID PAN {action};"))
    for body in "REPLICATE(OUT)", "IF PAN > 0 { REPLICATE(OUT) }":
        assert_hidden(run_flat(items, records, body, fields="MASK PAN;", status=1).says("PAN"))


@test
def hiding_in_keys():
    """A hidden key is hidden in children's parent_key, other descriptions and logical children."""
    write("link.dbd", DBD.replace("BANKDB", "LINKDB").split("         SEGM  NAME=ACCT")[0] + """\
         SEGM  NAME=LINK,PARENT=((CUST),(ACCT,PHYSICAL,BANKDB)),BYTES=14
         FIELD NAME=OWNER,START=1,BYTES=6,TYPE=C
         FIELD NAME=NUMBER,START=7,BYTES=6,TYPE=C
         DBDGEN
""")
    write("all.cpy", copybook("01 WHOLE PIC X(16)"))
    descriptions = DESCRIPTIONS.replace("END GROUP;", """DESCRIPTION IMSDBD link.dbd AS LINKDB;
        DESCRIPTION COBOL all.cpy AS RAW FOR SEGMENT CUST IN DATABASE BANKDB; END GROUP;""")
    changes = [customer(), {**account(1), "path": {"CUST": customer()["after"]}},
               change("CUST", text("C00042")),
               change("LINK", text("L00001"), text("C00042A10001xx"), database="LINKDB")]
    write("key", KEY + "\n")
    for command in "HASH CUST-ID;", "DROP CUST-ID;", "MASK BANKDB.CUST.CUSTID;", "DROP OWNER;":
        result = run(script("REPLICATE(OUT) IF RECNAME() = 'CUSTOMER' { REPLICATE(OUT, RAW) }",
                            options="HASH KEY FILE key", descriptions=descriptions, fields=command,
                            stores=SOURCE.replace(";", " ACCEPT ALL;") + TARGET), changes)
        assert_hidden(result, "C00042")
        equal(len(result.changes), 6)
        equal(images(result)[5]["NUMBER"], "A10001")
        if command.startswith("HASH"):
            equal([images(result)[0]["CUST-ID"], result.changes[2]["parent_key"]["CUST"]["CUST-ID"],
                   images(result)[5]["OWNER"]], [hashed("C00042")] * 3)


@test
def hiding_in_a_variable_link():
    """A variable-length logical child has its logical parent's key after its size field."""
    write("link.dbd", DBD.replace("BANKDB", "LINKDB").split("         SEGM  NAME=ACCT")[0] + """\
         SEGM  NAME=LINK,PARENT=((CUST),(CUST,P,BANKDB)),BYTES=(10,8)
         FIELD NAME=DIGITS,START=7,BYTES=2,TYPE=C
         FIELD NAME=REST,START=9,BYTES=2,TYPE=C
         DBDGEN
""")
    descriptions = DESCRIPTIONS.replace("END GROUP;", "DESCRIPTION IMSDBD link.dbd AS LINKDB; END GROUP;")
    result = run(script(descriptions=descriptions, fields="DROP CUST-ID;",
                        stores=SOURCE.replace(";", " ACCEPT ALL;") + TARGET),
                 [change("LINK", text("L00001"), b"\0\x0A" + text("C00042xx"), database="LINKDB")])
    equal(images(result), [{"REST": "xx"}])


@test
def namesakes_in_a_dbd():
    """A copybook's field does not eclipse one of the same name in a segment that has only its DBD."""
    def parts(name):
        write("own.cpy", copybook("01 A", f"05 {name} PIC X(6)", "05 FILLER PIC X(5)"))
        return ("BEGIN GROUP BANK; DESCRIPTION IMSDBD bank.dbd AS BANKDB;\n"
                "DESCRIPTION COBOL own.cpy AS ACCOUNT FOR SEGMENT ACCT; END GROUP;\n")

    everything = SOURCE.replace(";", " ACCEPT ALL;") + TARGET
    run(script(descriptions=parts("CUSTID"), fields="MASK CUSTID;"), status=1).says("ACCOUNT.CUSTID, CUST.CUSTID")
    assert_hidden(run(script(descriptions=parts("CUSTID"), fields="MASK CUSTID, CUST.CUSTID;"),
                      [account(1, number="C00042")]), "C00042")
    run(script(descriptions=parts("NOTENO"), fields="MASK NOTENO;", stores=everything), status=1).says("NOTE.NOTENO")
    equal(images(run(script(descriptions=parts("NOTENO"), fields="MASK NOTENO;"), [account(1)])),
          [{"NOTENO": "******"}])
    result = run(script("IF CUSTID <> 'C00042' REPLICATE(OUT)", descriptions=parts("CUSTID"), stores=everything),
                 CHANGES)
    equal([c["seq"] for c in result.changes], [2, 3, 4, 5])


@test
def bytes_of_a_varying_group():
    """The bytes of a group are refused if later fields, which may be hidden, slide into it."""
    group = ["05 G", "10 N PIC 9", "10 T PIC X(16) OCCURS 0 TO 1 DEPENDING ON N"]
    body = "OUTMSG(0, C2X(G)) REPLICATE(OUT)"
    assert_hidden(run_flat(group + ["05 PAN PIC X(16)"], [text("0" + CARD)], body, fields="DROP PAN;", status=1)
                  .says("G, which holds a DEPENDING ON table"))
    run_flat(["05 PAN PIC X(16)"] + group, [text(CARD + "0")], body, fields="DROP PAN;").says("weir: F0\n")


@test
def stored_script():
    """A server runs a script as it was added, from any folder, and never stores its hash key."""
    write_bank("job")
    write("job/parts.sqd", DESCRIPTIONS)
    write("job/engine.sqd", script(descriptions="#INCLUDE parts.sqd\n", fields="HASH %(FIELD);",
                                   options=f"HASH KEY FILE '{write('key', KEY).resolve()}'",
                                   stores=SOURCE + TARGET.replace("'-'", "out")))
    os.mkdir("out")
    server.create()
    weir("add", server.CAB, "--engine=e", "--script=job/engine.sqd", "FIELD=CUST-NAME")
    write_log([[customer()]], "logs/1.slds")
    shutil.rmtree("job")
    os.chdir("logs")
    server.run_until_idle(cab=f"../{server.CAB}")
    os.chdir("..")
    equal(parse_lines(server.delivered("out"))[0]["after_image"]["CUST-NAME"], hashed("Ada"))
    equal([str(path) for path in pathlib.Path().rglob("*")
           if path.is_file() and KEY.encode() in path.read_bytes()], ["key"])


@test
def key_as_target():
    """The hash key's file is not overwritten, however the target spells it."""
    key = write("key", KEY)
    for flags, stores in (["--to=./key"], TARGET), ([], TARGET.replace("'-'", f"'{key.resolve()}'")):
        run(script(options="HASH KEY FILE key", stores=SOURCE + stores), flags=flags, status=1).says("hash key's file")
        equal(key.read_text(), KEY)


@test
def plus_signs():
    """A number may have a plus sign, as in COBOL, wherever it may have a minus."""
    items = ["05 N PIC S9 COMP-3", "05 A PIC X", "05 B REDEFINES A PIC X"]
    result = run_flat(items, [packed(1, 1) + text("a"), packed(2, 1) + text("b"), b"\xff" + text("c")],
                      "IF N > +1.5 REPLICATE(OUT)", fields="INVALID N SET +7; REDEFINE A WHEN N = +2;")
    equal([(image["N"], image.get("A")) for image in images(result)], [(2, "b"), (7, None)])
    for value in "+N", "+-1", "+'1'":
        run_flat(items, [], f"IF N = {value} REPLICATE(OUT)", status=1).says("expected a number")
    run_flat(items, [], "IF N +1 = 2 REPLICATE(OUT)", status=1).says("arithmetic")


@test
def hiding_refusals():
    """A script that would let a hidden field out is refused, and so is a missing or weak key."""
    for body in ["OUTMSG(0, STRING('x', CUST-ID))", "V = LEFT(CUST-ID, 2)", "V = C2X(CUSTID)",
                 "V = CDCRAW(FEED)", "V = @BEFORE(CUST-ID)"]:
        run(script(body, fields="DECLARE V 9; MASK CUST-ID;"), status=1) \
            .says("engine.sqd:11:", "DROP, MASK or HASH hides")
    run(script(options="METADATA (user_data = CUST-ID)", fields="DROP CUST-ID;"), status=1) \
        .says("engine.sqd:1:", "CUST-ID holds bytes")
    run_flat(["05 A PIC X", "66 R RENAMES A"], [text("a")], fields="MASK R;", status=1).says("R is a level 66")
    run(script(fields="HASH CUST-ID;"), status=1).says("needs a key")
    run(script(options=HASH_KEY), status=1).says("is not set")
    for options, cause in (HASH_KEY, "shorter than 16"), ("HASH KEY 'hunter2'", "never from"):
        result = run(script(options=options), env={"CARD_KEY": "hunter2"}, status=1).says(cause)
        assert "hunter2" not in result.err


@test
def case_on_a_name():
    """In a CASE on the segment's name the first match wins, whatever else its arms hold."""
    keep, drop = "{ REPLICATE(OUT) }", "{ }"
    for arms, kept in [(f"WHEN 'X', 'ACCT  ' {keep} WHEN 'ACCT', 'CUST' {drop}", [2, 3, 4]),
                       (f"WHEN 'acct', '' {drop} WHEN 'CUST' {drop} OTHERWISE {keep}", [2, 3, 4]),
                       (f"WHEN 'X' {keep}", []),
                       (f"WHEN STRING('CU', 'ST') {keep} WHEN 'CUST' {drop}", [1, 5])]:
        equal([c["seq"] for c in run(script(f"CASE IMSSEG(FEED) {arms}"), CHANGES).changes], kept, arms)


main()
