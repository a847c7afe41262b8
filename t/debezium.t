#!/usr/bin/python3
"""Debezium's envelope: records worked out by hand, and a sink that replays them."""

import os
import re
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import model
import scripting
from extracts import copybook, extract, on_every_kernel
from kafka import Cluster, java_partition
from scripting import account, customer, packed, text
from simulation import BANK, simulate
from weirtest import SEED, equal, main, parse_json, test, weir, write

OPTIONS = "USE AVRO COMPATIBLE NAMES, STRIP TRAILING SPACES"
FLAGS = ["--dbd=bank.dbd", "--copybook=CUST=cust.cpy", "--copybook=ACCT=acct.cpy", "--format=debezium"]


def run(*units, to="-", clauses="", status=0, options=OPTIONS, **parts):
    stores = f"{scripting.SOURCE}DATASTORE '{to}' OF DEBEZIUM {clauses} AS OUT DESCRIBED BY GROUP BANK;\n"
    return scripting.run(scripting.script(options=options, stores=stores, **parts), *units, status=status)


def row(balance):
    return {"cust_id": "C00042", "acct_no": "A10001", "acct_bal": Decimal(balance)}


def conforms(value, schema):
    """As Kafka Connect's JsonConverter would take it, and with no member that it would drop."""
    if value is None:
        return schema["optional"]
    if schema["type"] == "struct":
        return set(value) <= {f["field"] for f in schema["fields"]} and all(
            conforms(value.get(f["field"]), f) for f in schema["fields"])
    if schema["type"] in ("array", "map"):
        items = value if schema["type"] == "array" else value.values()
        return all(conforms(item, schema.get("items") or schema["values"]) for item in items)
    if schema["type"] == "bytes":
        return -Decimal(value).as_tuple().exponent == int(schema["parameters"]["scale"])
    if schema["type"] in ("int32", "int64"):
        return isinstance(value, int) and abs(value) <= 2 ** (int(schema["type"][3:]) - 1)
    return isinstance(value, {"string": str, "boolean": bool}[schema["type"]])


@test
def update_by_hand():
    """an update has both rows, each with its parent's key, and the time and unit of the log"""
    event, = run([account(12550, 10000)]).changes
    version = re.search(r"\d+\.\d+\.\d+", weir("--version").out.decode())[0]
    equal(event, {
        "before": row("100.00"), "after": row("125.50"),
        "source": {"version": version, "connector": "weir", "name": "weir", "db": "BANKDB", "table": "ACCT",
                   "snapshot": "false", "ts_ms": 1_709_647_629_123, "ts_us": 1_709_647_629_123_456,
                   "txId": "C9D4E2F1404040400000000100000000", "seq": 1,
                   "position": weir("convert", "--dbd=bank.dbd", "bank.log").changes[0]["position"]},
        "op": "u", "ts_ms": 1_709_647_629_123})


@test
def operations():
    """inserts are c and deletes d, whatever CDCOP says; an invalid field is null and listed"""
    events = run([customer(), account(before=5), account(b"\x40" * 5)], options=OPTIONS + ", CDCOP('x','y','z')",
                 fields="INVALID FEED.ALLNUM SETNULL;").changes
    equal([(e["op"], e["before"], e["after"], e.get("invalid")) for e in events],
          [("c", None, {"cust_id": "C00042", "cust_name": "Ada"}, None), ("d", row("0.05"), None, None),
           ("c", None, {**row(0), "acct_bal": None}, {"after_image.acct_bal": "4040404040"})])


@test
def rows():
    """rows of an unload or extract are r, with no unit and no time"""
    simulate("--to=bank.log", "--changes=1", "--unload=bank.unload", "--roots=5")
    events = weir("convert", *BANK, "--format=debezium", "bank.unload").changes
    equal(len(events), len(list(model.unloaded("bank.unload"))))
    equal({(e["op"], e["before"], e["ts_ms"], e["source"]["snapshot"], e["source"]["txId"]) for e in events},
          {("r", None, 0, "true", None)})
    flat, = weir("convert", f"--copybook={copybook('05 A PIC X')}", "--format=debezium", *extract("C1")).changes
    equal((flat["op"], flat["after"], flat["source"]["db"], flat["source"]["table"]), ("r", {"a": "A"}, None, "REC"))


@test
def key_fields_in_rows():
    """a row has every key field at its top level, under a name of its own, with or without data"""
    scripting.write_bank()
    log, key, data = imslog.Log(), text("C00042A10001"), text("A10001") + packed(1, 5)
    log.commit(imslog.insert("BANKDB", "ACCT", data, key=key), imslog.replace("BANKDB", "ACCT", None, None, key=key),
               imslog.delete("BANKDB", "ACCT", None, cascade=True, key=key))
    write("bank.log", log.bytes())

    def rows_by(*items):
        write("acct.cpy", scripting.copybook("01 A", *items))
        insert, update, delete = weir("convert", *FLAGS, "bank.log").changes
        assert update["before"] == update["after"] == delete["before"] and delete["source"]["cascade"]
        return insert["after"], delete["before"]

    bare = {"cust_cust_id": "C00042", "no": "A10001", "k": {"no": "A10001"}}
    equal(rows_by(" 05 K", " 10 NO PIC X(6)", " 05 CUST-ID PIC S9(9) COMP-3"), ({**bare, "cust_id": 1}, bare))
    bare = {"cust_id": "C00042", "acctno": "A10001"}
    equal(rows_by(" 05 FILLER PIC X(7)", " 05 N PIC S9(7) COMP-3"), ({**bare, "n": 1}, bare))
    equal(rows_by(" 05 FILLER PIC X(11)"), (bare, bare))

    write("bank.dbd", scripting.DBD.replace("ACCTNO,SEQ,U),START=1,BYTES=6,TYPE=C", "ACCTNO,SEQ,U),START=1,BYTES=6,TYPE=P"))
    equal([list(e["invalid"].values()) for e in weir("convert", *FLAGS, "bank.log").changes][::2], [["C1F1F0F0F0F1"]] * 2)


@test
def unnamed_group():
    """the fields of a FILLER group that holds a table are in the row, and in its schema"""
    scripting.write_bank()
    write("acct.cpy", scripting.copybook("01 A", " 05 ACCT-NO PIC X(6)", " 05 FILLER", " 10 N PIC 9",
                                         " 10 T PIC X OCCURS 0 TO 4 DEPENDING ON N"))
    log = scripting.write_log([[account(text("2abcd"))]])
    message, = weir("convert", *FLAGS, "--with-schema", log).changes
    equal(message["payload"]["after"], {"cust_id": "C00042", "acct_no": "A10001", "n": 2, "t": ["a", "b"]})
    assert conforms(message["payload"], message["schema"]), message


@test
def the_model():
    """on every kernel, rows are the model's images after their ancestors' keys, and fit their schemas"""
    simulate("--to=bank.log", f"--seed={SEED}", "--changes=300", "--invalid=3", "--accents=20")
    flags = [*BANK, "--format=debezium", "--source=IMS1=bank.log"]
    events = on_every_kernel(*flags).changes
    for event, change in zip(events, model.expected({"IMS1": "bank.log"}), strict=True):
        above = {name: value for key in change.get("parent_key", {}).values() for name, value in key.items()}
        for side in ("before", "after"):
            equal(event[side], {**above, **change[f"{side}_image"]} if f"{side}_image" in change else None)
        equal((event["source"]["position"], event.get("invalid")), (change["position"], change.get("invalid")))

    wrapped = weir("convert", *flags, "--with-schema").changes
    equal([message["payload"] for message in wrapped], events)
    for message in wrapped:
        assert conforms(message["payload"], message["schema"]), message
        equal(message["schema"]["name"], f"weir.{message['payload']['source']['table']}.Envelope")
    script = write("engine.sqd", weir("convert", *flags[:-1], "--with-schema", "--print-script").out)
    equal(weir("convert", f"--script={script}", flags[-1]).changes, wrapped)


@test
def schema_refusals():
    """a schema is refused for another format, and for a field that may be a number or text"""
    weir("convert", *BANK, "--with-schema", "bank.log", status=2).says("--format debezium")
    run(clauses="WITH SCHEMA", fields="INVALID FEED.ALLNUM KEEP;", status=1).says("acct.cpy:3", "ACCT-BAL")


@test
def on_kafka():
    """keys are objects, a tombstone follows each delete, and a root's changes share its partition"""
    with Cluster() as cluster:
        topic = cluster.topic(partitions=5)
        run([customer(), account(1), account(before=1)], to=f"kafka:///{topic}")
        messages = cluster.read(topic)
        root, child = b'{"cust_id":"C00042"}', b'{"cust_id":"C00042","acct_no":"A10001"}'
        equal([(m.key, m.value and m.change["op"]) for m in messages],
              [(root, "c"), (child, "c"), (child, "d"), (child, None)])
        equal({m.partition for m in messages}, {java_partition(root, cluster.partition_count(topic))})

        topic = cluster.topic("wrapped")
        run([account(before=1)], to=f"kafka:///{topic}", clauses="WITH SCHEMA WITHOUT TOMBSTONES")
        key, = [parse_json(m.key) for m in cluster.read(topic)]
        equal((key["payload"], key["schema"]["name"]), (parse_json(child), "weir.ACCOUNT.Key"))
        assert conforms(key["payload"], key["schema"])


@test
def null_in_a_key():
    """a key with a null fits its schema, whose fields are otherwise required"""
    write("number.cpy", scripting.copybook("01 A", "05 ACCT-NO PIC 9(6)", "05 FILLER PIC X(5)"))
    with Cluster() as cluster:
        topic = cluster.topic()
        run([account(1, number="000007"), account(1, number=" " * 6)], to=f"kafka:///{topic}", clauses="WITH SCHEMA",
            descriptions=scripting.DESCRIPTIONS.replace("acct.cpy", "number.cpy"), fields="INVALID ACCT-NO SETNULL;")
        equal([(key["payload"], [f["optional"] for f in key["schema"]["fields"]])
               for key in (parse_json(m.key) for m in cluster.read(topic))],
              [({"cust_id": "C00042", "acct_no": 7}, [False, False]),
               ({"cust_id": "C00042", "acct_no": None, "_stored": "C3F0F0F0F4F2404040404040"}, [True, True])])


@test
def changed_key():
    """an update of a KEY IS field is a delete, a tombstone and an insert"""
    descriptions = scripting.DESCRIPTIONS.replace("AS ACCOUNT", "AS ACCOUNT KEY IS ACCT-BAL, ACCT-NO")
    with Cluster() as cluster:
        topic = cluster.topic()
        run([account(2, 1), account(2, 2)], to=f"kafka:///{topic}", descriptions=descriptions)
        old, new = (b'{"acct_bal":0.0%d,"acct_no":"A10001"}' % cents for cents in (1, 2))
        equal([(m.key, m.value and [m.change[name] for name in ("op", "before", "after")]) for m in cluster.read(topic)],
              [(old, ["d", row("0.01"), None]), (old, None), (new, ["c", None, row("0.02")]),
               (new, ["u", row("0.02"), row("0.02")])])


@test
def compaction():
    """the last message of each key in one topic is exactly what the database ends with"""
    simulate("--to=bank.log", f"--seed={SEED}", "--changes=600", "--mix=50:30:20")
    segments = {}
    for change in (c for unit in model.merged_units("bank.log") for c in unit.changes):
        segments[change.segment, change.key] = model.OPERATIONS[change.function] != "D"
    with Cluster() as cluster:
        topic = cluster.topic()
        weir("convert", *BANK, "--format=debezium", f"--to=kafka:///{topic}", "bank.log")
        compacted = {m.key: m.value is not None for m in cluster.read(topic)}
    equal(sorted(compacted.values()), sorted(segments.values()))


main()
