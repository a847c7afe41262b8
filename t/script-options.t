#!/usr/bin/python3
"""SQData's OPTIONS and INVALID, with records worked out from its reference."""

import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))

from decimal import Decimal

from scripting import (CUST, DBD, SOURCE, STCK, TARGET, account, customer, images, run, run_flat,
                       script, text, write_log)
from weirtest import equal, main, parse_lines, test, weir, write

BLANKS = text("", 5)
EXAMPLE = """\
JOBNAME ACCTKAF;
OPTIONS CDCOP('I','U','D'), PSEUDO NULL = NO,   -- both are advised by the vendor
        USE AVRO COMPATIBLE NAMES;
BEGIN GROUP BANK;
DESCRIPTION IMSDBD ./dbd/BANKDB.dbd AS BANKDB;
DESCRIPTION COBOL ./cob/CUST.cpy AS CUSTOMER FOR SEGMENT CUST IN DATABASE BANKDB;
DESCRIPTION COBOL /+
       01 ACCT-REC.
          05 ACCT-NO  PIC X(6).
          05 ACCT-BAL PIC S9(7)V99 COMP-3.
+/ AS ACCOUNT FOR SEGMENT ACCT IN DATABASE BANKDB TOPIC bank.account SUBJECT bank.account-value;
END GROUP;
DATASTORE cdc://%(HOST):%(PORT)/BANKPUB/ACCTKAF OF IMSCDC AS FEED DESCRIBED BY GROUP BANK;
DATASTORE 'kafka:///*/root_key' OF JSON AS BUS DESCRIBED BY GROUP BANK;
INVALID ACCOUNT.ACCT-BAL SETNULL;
PROCESS INTO BUS SELECT {
    IF CDCOP(FEED) = 'D' { OUTMSG(0, STRING('delete in ', CDCUOW(FEED))) }
    REPLICATE(BUS)
} FROM FEED;
"""


def one(options, change=None):
    return run(script(options=options), [change or account(12550, 10000)]).changes[0]


@test
def example():
    """A typical SQData script runs unchanged."""
    write("dbd/BANKDB.dbd", DBD)
    write("cob/CUST.cpy", CUST)
    write("acct.sqd", EXAMPLE)
    log = write_log([[customer(), account(12550, 10000), account(None, BLANKS)]])
    result = weir("convert", "--script", "acct.sqd", "HOST=zos1", "PORT=2626", "--to", "-", log)
    head = {"object_name": "ACCT", "alias": "ACCOUNT", "timestamp": "2024-03-05T14:07:09.123456Z",
            "parent_key": {"cust": {"cust_id": "C00042"}}}
    equal(result.changes[1:], [
        {**head, "change_op": "U", "seq": 2,
         "after_image": {"acct_no": "A10001", "acct_bal": Decimal("125.50")},
         "before_image": {"acct_no": "A10001", "acct_bal": Decimal("100.00")}},
        {**head, "change_op": "D", "seq": 3,
         "before_image": {"acct_no": "A10001", "acct_bal": None},
         "invalid": {"before_image.acct_bal": "4040404040"}}])
    equal(result.err.count("delete in C9D4E2F140404040"), 1)


@test
def defaults():
    """A script without OPTIONS has SQData's five tags, I/R/D, names as written and padded text."""
    changes = run(script(), [customer(), account(1, 2), account(None, 1)]).changes
    equal([c["change_op"] for c in changes], ["I", "R", "D"])
    equal(changes[0], {"object_name": "CUST", "alias": "CUSTOMER", "change_op": "I", "seq": 1,
                       "timestamp": "2024-03-05T14:07:09.123456Z",
                       "after_image": {"CUST-ID": "C00042", "CUST-NAME": "Ada       "}})


@test
def cdcop():
    """CDCOP names the operations, and what it says stays text."""
    changes = run(script(options="""CDCOP('new', 'it''s "up"', '\\')"""),
                  [account(1), account(1, 2), account(None, 1)]).changes
    equal([c["change_op"] for c in changes], ["new", 'it\'s "up"', "\\"])


@test
def metadata():
    """METADATA gives just the tags that it lists, in its order and under its names."""
    got = one("METADATA (stck, change_op AS op, uow, database, user_data AS site = 'EU', seq)",
              customer())
    equal(list(got), ["stck", "op", "uow", "database", "site", "seq", "after_image"])
    equal([got["stck"], got["op"], got["database"], got["site"]],
          [f"{STCK:016X}", "I", "BANKDB", "EU"])


@test
def user_data():
    """user_data is an expression, or a variable that the script sets."""
    equal(one("METADATA (user_data = STRING(IMSSEG(FEED), '/', ACCT-BAL))")["user_data"],
          "ACCT/125.50")
    for name in "user_data", "REGION":
        source = script(f"{name} = LEFT(CUST-ID, 3) REPLICATE(OUT)",
                        options="METADATA (user_data AS region)")
        equal(run(source).changes[0]["region"], "C00")


@test
def times():
    """ISO8601 PRECISION cuts the fraction; CLOCK OFFSET and LEAP SECONDS move the time."""
    for digits in range(7):
        equal(one(f"ISO8601 PRECISION {digits}")["timestamp"],
              "2024-03-05T14:07:09" + ".123456"[:digits + 1 if digits else 0] + "Z")
    equal(one("CLOCK OFFSET '-05:30', LEAP SECONDS 27")["timestamp"], "2024-03-05T19:36:42.123456Z")


@test
def record_options():
    """NAMESPACE, IMAGE, QUOTE DECIMALS, STRIP and AVRO COMPATIBLE NAMES each shape the record."""
    equal(one("NAMESPACE 'com.bank'")["namespace"], "com.bank")
    equal([k for k in one("IMAGE (AFTER)") if "image" in k], ["after_image"])
    equal([k for k in one("IMAGE (BEFORE)") if "image" in k], ["before_image"])
    equal(one("QUOTE DECIMALS")["after_image"]["ACCT-BAL"], "125.50")
    equal(one("STRIP TRAILING SPACES AVRO COMPATIBLE NAMES", customer())["after_image"],
          {"cust_id": "C00042", "cust_name": "Ada"})
    equal(one("STRIP NULLS", customer("A\0a"))["after_image"]["CUST-NAME"], "A a       ")
    assert "namespace" not in one("CONFLUENT REPOSITORY 'http://127.0.0.1:1'")


@test
def encodings():
    """One option is the code page of the data, another that of the output."""
    # X'4A' is a cent sign in code page 37 and an A umlaut in 273.
    equal(one("DATA ENCODING SCHEME = 273", customer("¢"))["after_image"]["CUST-NAME"][0], "Ä")
    for ccsid, codec in (819, "latin-1"), (1208, "utf-8"), (500, "cp500"):
        result = run(script(options=f"APPLICATION ENCODING SCHEME = {ccsid}"), [customer("Zoë")])
        assert '"CUST-NAME":"Zoë       "' in result.out.decode(codec)


@test
def pseudo_null():
    """By default a field of X'00' is null, in conditions too, but a binary zero is still 0."""
    items = ["05 T PIC XX", "05 P PIC S9(3) COMP-3", "05 B PIC S9(4) COMP"]
    body = "IF ISNULL(T) AND ISNULL(P) AND B = 0 { REPLICATE(OUT) }"
    equal(images(run_flat(items, [bytes(6)], body)), [{"T": None, "P": None, "B": 0}])
    run_flat(items, [bytes(6)], options="PSEUDO NULL = NO", status=1).says("invalid field P")


@test
def invalid_stops():
    """With no INVALID rule the first bad value stops the engine, after the units before it."""
    result = run(script(), [account(1)], [account(2), account(BLANKS)], [account(3)], status=1)
    result.says("ACCT-BAL", "4040404040", "-00000002")
    equal([i["ACCT-BAL"] for i in images(result)], [Decimal("0.01")])


@test
def invalid_actions():
    """Each INVALID action gives its value."""
    for action, value in {"SETNULL": None, "SETZERO": 0, "SETFZERO": 0, "SETSPACE": "   ",
                          "SET '-1.5'": Decimal("-1.5"), "KEEP": "1X3"}.items():
        for subject in "N", "FLAT.N", "FEED.ALLNUM":
            result = run_flat(["05 N PIC S99V9"], [text("1X3")],
                              fields=f"INVALID {subject} {action};")
            equal(images(result), [{"N": value}], action)


@test
def invalid_precedence():
    """A field's rule beats its group's, and that its type's, in whatever order they come."""
    items = ["05 A PIC 9", "05 G", "   10 B PIC 9", "   10 C PIC 9", "05 T PIC N"]
    rules = ["INVALID C SET '3';", "INVALID G SET '2';", "INVALID FEED.ALLNUM SET '1';",
             "INVALID FEED.ALLCHAR SET '?';"]
    for fields in rules, rules[::-1]:
        equal(images(run_flat(items, [text("xxx") + b"\xD8\x00"], fields="".join(fields))),
              [{"A": 1, "G": {"B": 2, "C": 3}, "T": "?"}])


@test
def invalid_exception():
    """EXCEPTION keeps the change in the reject store; without a store it stops the engine."""
    store = "DATASTORE file://rejects.jsonl OF JSON AS BAD DESCRIBED BY DUMMY;\n"
    changes = [account(1), account(BLANKS), account(3)]
    for stores, action, body in [
            (store + SOURCE.replace(";", " EXCEPTION BAD;") + TARGET, "EXCEPTION",
             "REPLICATE(OUT)"),
            (SOURCE + TARGET.replace(";", " EXCEPTION BAD;") + store, "SETEXP",
             "IF ACCT-BAL > 0 { REPLICATE(OUT) }")]:
        result = run(script(body, stores=stores, fields=f"INVALID ACCT-BAL {action};"), changes)
        equal([c["seq"] for c in result.changes], [1, 3])
        equal([(c["seq"], c["invalid"]) for c in
               parse_lines(pathlib.Path("rejects.jsonl").read_bytes())],
              [(2, {"after_image.ACCT-BAL": "4040404040"})])
    run(script(fields="INVALID ACCT-BAL EXCEPTION;"), changes, status=1).says("4040404040")


@test
def report():
    """REPORT EVERY logs the job's count."""
    run(script(fields="JOBNAME NIGHTLY; REPORT EVERY 2;"), [customer(), account(1), account(2)]) \
        .says("NIGHTLY has read 3 changes")


main()
