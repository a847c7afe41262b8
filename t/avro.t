#!/usr/bin/python3
"""Avro's schemas and values, as Apache's own library reads them."""

import json
import os
import random
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import model
import scripting
from containers import read, read_datums, read_folder, same_values, without_nulls
from extracts import copybook, extract, kernels, script
from random_layouts import Layout, Number, Text
from scripting import STCK, account, customer, packed, text
from simulation import BANK, bank_with_exit, simulate
from weirtest import SEED, corpus, equal, main, test, weir, write

ROUNDS = int(os.environ.get("WEIR_ROUNDS", "25"))
NAMES = "USE AVRO COMPATIBLE NAMES"
AVRO = scripting.SOURCE + scripting.TARGET.replace("JSON", "AVRO")


def in_avro(*arguments):
    """Every kernel must give the same bytes."""
    outputs = {weir("convert", *arguments, "--format=avro", env={"WEIR_KERNEL": name}).out
               for name in kernels()}
    equal(len(outputs), 1, "counts of different outputs")
    return read(outputs.pop())


def agree(*arguments):
    records = in_avro(*arguments)
    same_values(records, weir("convert", *arguments).changes)
    return records


def run(*units, **parts):
    return read(scripting.run(scripting.script(stores=AVRO, **parts), *units).out)


def field_types(entries, options="", rules=""):
    schema = json.loads(weir("schema", script(entries, options, rules)).out)
    image = next(f for f in schema["fields"] if f["name"] == "after_image")["type"][1]
    return [f["type"][1:] for f in image["fields"]]


def decimal_type(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


@test
def carddemo():
    """the CardDemo unload's files hold 224 records, whose amounts sum to exactly 1838.30"""
    folder = corpus("carddemo/ims")
    flags = [f"--dbd={folder}/DBPAUTP0.dbd", f"--copybook=PAUTSUM0={folder}/CIPAUSMY.cpy",
             f"--copybook=PAUTDTL1={folder}/CIPAUDTY.cpy", folder / "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat"]
    weir("convert", *flags, "--format=avro", "--to=out/")
    equal(sorted(os.listdir("out")), [f"convert.{name}.0000000001.avro" for name in ("PAUTDTL1", "PAUTSUM0")])
    records = read_folder("out")
    equal(len(records), 224)
    equal(str(sum(r["after_image"].get("pa_transaction_amt", 0) for r in records)), "1838.30")
    same_values(records, weir("convert", *flags).changes)


@test
def datum_by_hand():
    """a datum has the bytes that Avro's specification gives for its values"""
    store = "DATASTORE '-' OF AVRO FORMAT PLAIN AS OUT DESCRIBED BY REC;"
    entries = ["05 A PIC X(4)", "05 B PIC S9(3) COMP-3", "05 C PIC S9V99", "05 D PIC 9 OCCURS 2"]
    flags = script(entries, "METADATA (change_op, seq), STRIP TRAILING SPACES", stores=store)
    out = weir("convert", flags, *extract("8696 4040  065D  F1F2D9  F1F2")).out
    equal(out, bytes.fromhex("02 49  02  00 00"  # "I", 1, not late, no cascade
                             "02  02 04 666F  02 8101  02 04 FF7F"  # "fo", -65, -129 hundredths
                             "02 04 0202 0204 00  00 00"))  # [1, 2]; no before image; none invalid
    equal(read_datums(weir("schema", flags).out, out)[0]["after_image"]["c"], Decimal("-1.29"))


@test
def types():
    """each picture gets the narrowest type that holds all that its bytes can"""
    wanted = {"PIC X(3)": "string", "PIC 9(9)": "int", "PIC 9(10)": "long", "PIC 9(18)": "long",
              "PIC 9(19)": decimal_type(19, 0), "PIC S9(8) COMP-3": "int",
              "PIC S9(18) COMP-3": decimal_type(19, 0), "PIC S9(7)V99 COMP-3": decimal_type(9, 2),
              "PIC S9(9) COMP": "int", "PIC 9(9) COMP": "long", "PIC S9(18) COMP": "long",
              "PIC 9(18) COMP": decimal_type(20, 0), "PIC S99V99 COMP": decimal_type(5, 2),
              "PIC VPP9": decimal_type(3, 3), "PIC 9(8)PP": "long", "COMP-1": "double",
              "POINTER": "string"}
    equal(field_types([f"05 F{i} {clause}" for i, clause in enumerate(wanted)]), [[t] for t in wanted.values()])
    money = ["05 A PIC S9(3)V99"]
    equal(field_types(money, "QUOTE DECIMALS"), [["string"]])
    equal(field_types(money, rules="MASK A;"), [["string"]])
    equal(field_types(money, rules="INVALID A KEEP;"), [[decimal_type(5, 2), "string"]])
    equal(field_types(money, rules="INVALID A SET '12345';"), [[decimal_type(7, 2)]])


@test
def names():
    """names that Avro would refuse, or take for one another, become legal and distinct"""
    entries = ["05 1ST-LINE PIC X", "05 A-B PIC X", "05 A_B PIC X", "05 A", "10 B", "15 C PIC X",
               "05 STRING-1", "10 A PIC X", "05 G-H", "10 I PIC X", "05 G", "10 H", "15 I PIC X"]
    flags = script(entries, f"{NAMES}, NAMESPACE '9.my-bank..cdc.', METADATA (seq AS 'Nr. 1', alias AS 2nd)")
    record, = agree(flags, *extract("C1C2C3C4C5C6C7"))
    equal(list(record)[:3], ["nr__1", "_2nd", "namespace"])
    equal(list(record["after_image"]), ["_1st_line", "a_b", "a_b_2", "a", "string_1", "g_h", "g"])
    equal(json.loads(weir("schema", flags).out)["namespace"], "_9.my_bank._cdc_")


@test
def schema_command():
    """weir schema prints a schema a segment, or one, and refuses what it cannot"""
    equal([json.loads(line)["name"] for line in weir("schema", *BANK).out.splitlines()],
          ["customer", "account", "card", "posting"])
    card = json.loads(weir("schema", *BANK, "--segment=card").out)
    equal([f["name"] for f in card["fields"]],
          "database object_name change_op timestamp uow seq position late cascade parent_key "
          "path after_image before_image invalid".split())
    weir("schema", *BANK, "--segment=CARDS", status=2).says("Did you mean CARD?")
    weir("schema", *BANK, "bank.log", status=2).says("takes no input")


@test
def the_model():
    """under each EXIT=, with invalid fields and accents, Avro carries JSON's and the model's changes"""
    for options in ["KEY,DATA,NOPATH,(CASCADE,KEY,DATA,NOPATH)", "KEY,DATA,PATH,(CASCADE,KEY,DATA,PATH)",
                    "KEY,NODATA,NOPATH,(CASCADE,KEY,NODATA,NOPATH)", "NOKEY,DATA,PATH,(CASCADE,NOKEY,NODATA,NOPATH)"]:
        described = bank_with_exit(f"EXIT=(*,{options},LOG)")
        simulate("--to=bank.log", f"--seed={SEED}", "--changes=300", "--invalid=3", "--accents=20",
                 "--mix=40:30:30", described=described)
        records = agree(*described, "--source=IMS1=bank.log")
        if "NODATA" not in options:
            same_values(records, model.expected({"IMS1": "bank.log"}))
        os.remove("bank.log")


@test
def key_without_data():
    """a change without data shows its key within its groups, or else the DBD's key field"""
    scripting.write_bank()
    log = imslog.Log()
    log.commit(imslog.delete("BANKDB", "ACCT", None, cascade=True, key=text("C00042A10001")))
    flags = ["--dbd=bank.dbd", "--copybook=ACCT=acct.cpy", write("bank.log", log.bytes())]
    write("acct.cpy", scripting.copybook("01 A", " 05 K", " 10 K1 PIC XX", " 10 K2 PIC 9(4)", " 05 N PIC X(5)"))
    equal(agree(*flags)[0]["before_image"], {"k": {"k1": "A1", "k2": 1}, "n": None})
    write("acct.cpy", scripting.copybook("01 A", " 05 WIDE PIC X(7)", " 05 N PIC X(4)"))
    equal(agree(*flags)[0]["before_image"], {"wide": None, "n": None, "acctno": "A10001"})


@test
def corpus_layouts():
    """for every layout of the corpus, Avro and JSON carry the same values"""
    compared = 0
    for path in sorted(p for p in corpus().rglob("*") if p.suffix.lower() in (".cpy", ".cbl", ".cob")):
        checked = weir("check", f"--copybook={path}", "--json", status=None)
        size = checked.status == 0 and json.loads(checked.out)["layouts"][0]["bytes"]
        if not size or size > 30000:
            continue
        described = [f"--copybook={path}", "--dbd=" + str(write("any.dbd", f"""
         DBD   NAME=ANY,ACCESS=HDAM,EXIT=(*,LOG)
         SEGM  NAME=ONE,PARENT=0,BYTES={size}
         DBDGEN\n"""))]
        simulate("--to=any.log", f"--seed={SEED}", f"--changes={6 if size < 1000 else 2}", "--invalid=5",
                 "--accents=20", described=described)
        agree(*described, "any.log")
        os.remove("any.log")
        compared += 1
    assert compared > 60, compared


@test
def valid_values():
    """on random layouts, Avro gives back the values that the records were made from"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS // 2):
        fields = [rng.choice([Text, Number, Number])(rng) for _ in range(rng.randint(1, 60))]
        rows = [[field.draw(rng) for field in fields] for _ in range(20)]
        entries = [f"05 F{i} {field.clause}".strip() for i, field in enumerate(fields)]
        records = in_avro(f"--copybook={copybook(*entries)}", "--ccsid=37",
                          *extract(*(b"".join(data for data, _ in row) for row in rows)))
        same_values([list(r["after_image"].values()) for r in records],
                    [[str(value) for _, value in row] for row in rows])


@test
def dirty_records():
    """with tables, views, short records, bad bytes and any options and rules, Avro and JSON agree"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS):
        layout = Layout(rng)
        action = rng.choice(["SETNULL", "SETNULL", "SETZERO", "KEEP", "SETSPACE", "SET '1'", "SET 'n/a'"])
        options = rng.sample(["PSEUDO NULL = NO", "QUOTE DECIMALS", "STRIP NULLS", "STRIP TRAILING SPACES"],
                             rng.randint(0, 3))
        numbers = action if action != "SET 'n/a'" else "SETNULL"
        agree(script(layout.entries, ", ".join([NAMES, *options]),
                     f"INVALID FEED.ALLNUM {numbers}; INVALID FEED.ALLCHAR {action}; {layout.rules()}"),
              f"--ccsid={rng.choice([37, 37, 875, 939, 1140])}", *extract(*(layout.record() for _ in range(20))))


@test
def longest_masks():
    """a mask over the smallest float is as long as all its decimals, in a table of any size"""
    # X'00000001' is 2 to the power -280: 5.1e-85, so that it has 85 decimals and more.
    flag = script(["05 F COMP-1 OCCURS 8000"], NAMES, "MASK F;")
    records = agree(flag, *extract(*[bytes.fromhex("80000001") * 8000] * 3))
    assert all(len(mask) > 87 and set(mask) == {"*"} for r in records for mask in r["after_image"]["f"])


@test
def default_options():
    """a script with no options gives SQData's five tags and letters, under Avro's names"""
    equal(without_nulls(run([account(12550, 10000)])[0]), {
        "object_name": "ACCT", "alias": "ACCOUNT", "timestamp": "2024-03-05T14:07:09.123456Z",
        "change_op": "R", "seq": 1, "parent_key": {"cust": {"cust_id": "C00042"}},
        "after_image": {"acct_no": "A10001", "acct_bal": Decimal("125.50")},
        "before_image": {"acct_no": "A10001", "acct_bal": Decimal("100.00")}})


@test
def tag_options():
    """CDCOP, METADATA, ISO8601 PRECISION and NAMESPACE shape the envelope"""
    options = ("CDCOP('new','chg','del'), NAMESPACE 'com.bank', ISO8601 PRECISION 2, METADATA (change_op AS Op, "
               "database, stck, uow, timestamp, user_data AS Note = STRING('at ', IMSSEG(FEED)))")
    record, = run([account(before=1)], options=options)
    del record["before_image"], record["parent_key"]
    equal(without_nulls(record), {
        "op": "del", "database": "BANKDB", "stck": f"{STCK:016X}", "uow": "C9D4E2F1404040400000000100000000",
        "timestamp": "2024-03-05T14:07:09.12Z", "note": "at ACCT", "namespace": "com.bank"})


@test
def value_options():
    """the options for text, nulls, decimals and images act as in JSON, and text stays UTF-8"""
    def name(value, options=""):
        return run([customer(value)], options=options)[0]["after_image"]["cust_name"]

    equal(name("Zoë"), "Zoë       ")
    equal(name("Zoë", "STRIP TRAILING SPACES, APPLICATION ENCODING SCHEME = 819"), "Zoë")
    equal(name("\0" * 10), None)
    equal(name("\0" * 10, "PSEUDO NULL = NO"), "\0" * 10)
    equal(name("A\0B\0", "STRIP NULLS, STRIP TRAILING SPACES"), "A B")
    equal(run([account(-5)], options="QUOTE DECIMALS")[0]["after_image"]["acct_bal"], "-0.05")
    for kept, omitted in [("after", "before"), ("before", "after")]:
        record, = run([account(2, 1)], options=f"IMAGE ({kept})")
        equal(record[f"{kept}_image"]["acct_bal"], Decimal("0.02" if kept == "after" else "0.01"))
        assert f"{omitted}_image" not in record


@test
def invalid_actions():
    """each INVALID action gives its value in Avro, rejects the change, or stops"""
    changes = [account(b"\x40" * 5), account(packed(7, 5))]
    for action, value in {"SETNULL": None, "SETZERO": Decimal("0.00"), "SETFZERO": Decimal("0.00"),
                          "SETSPACE": " " * 5, "SET '-1.5'": Decimal("-1.50"), "KEEP": "4040404040"}.items():
        bad, good = run(changes, fields=f"INVALID ACCOUNT.ACCT-BAL {action};")
        equal(repr(bad["after_image"]["acct_bal"]), repr(value), action)
        equal(bad["invalid"], {"after_image.acct_bal": "4040404040"} if value is None else None)
        equal((good["after_image"]["acct_bal"], good["invalid"]), (Decimal("0.07"), None))

    stores = "DATASTORE bad.avro OF AVRO AS BAD DESCRIBED BY GROUP BANK;\n" + AVRO.replace(
        "AS OUT DESCRIBED BY GROUP BANK", "AS OUT DESCRIBED BY GROUP BANK EXCEPTION BAD")
    result = scripting.run(scripting.script(stores=stores, fields="INVALID FEED.ALLNUM EXCEPTION;"), changes)
    equal([r["seq"] for r in read(result.out)], [2])
    equal([r["invalid"] for r in read("bad.avro")], [{"after_image.acct_bal": "4040404040"}])

    result = scripting.run(scripting.script(stores=AVRO), [customer()], changes, status=1)
    result.says("ACCT-BAL", "4040404040")
    equal([r["object_name"] for r in read(result.out)], ["CUST"])


@test
def concealment():
    """what is dropped is not in the schema, and what is masked is masked in parent_key too"""
    record, = run([account(12550)], fields="DROP ACCOUNT.ACCT-BAL; MASK CUSTOMER.CUST-ID KEEP 2;")
    equal((record["parent_key"], record["after_image"]), ({"cust": {"cust_id": "****42"}}, {"acct_no": "A10001"}))


main()
