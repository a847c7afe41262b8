#!/usr/bin/python3
"""The keys of Kafka messages: different segments never share one, and hidden bytes stay hidden."""

import hashlib
import hmac
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import scripting
from containers import read_datums
from kafka import Cluster, java_partition
from registry import Registry
from scripting import packed, text
from weirtest import equal, main, test, weir, write

SECRET = b"0123456789abcdef"
HASHED = "HASH KEY FILE secret"
NOT_UNIQUE = scripting.DBD.replace("ACCTNO,SEQ,U", "ACCTNO,SEQ,M")
NO_KEY = scripting.DBD.replace("(ACCTNO,SEQ,U)", "ACCTNO")


def keyed_hash(data):
    return hmac.new(SECRET, data, hashlib.sha256).hexdigest().upper()


def account(number=text("A10001"), owner=text("C00042"), call=imslog.insert, **more):
    return call("BANKDB", "ACCT", **{"data": number + packed(150, 5), "key": owner + number, **more})


class Site(Cluster):
    """Delivers changes of the tiny bank to a new topic each time."""
    runs = 0

    def deliver(self, *changes, dbd=scripting.DBD, key_items=("05 ACCT-NO PIC X(6)",), key_is="", ending="",
                format="JSON", options="", fields="", status=0, **parts):
        self.runs += 1
        self.last_topic = self.topic(f"keys{self.runs}", 7)
        scripting.write_bank()
        write("bank.dbd", dbd)
        write("secret", SECRET)
        write("acct.cpy", scripting.copybook("01 A", *key_items, "05 ACCT-BAL PIC S9(7)V99 COMP-3"))
        write("engine.sqd", scripting.script(
            options=", ".join(filter(None, ["STRIP TRAILING SPACES", options])),
            fields=f"INVALID FEED.ALLNUM SETZERO; {fields}",
            descriptions=scripting.DESCRIPTIONS.replace("AS ACCOUNT", f"AS ACCOUNT {key_is}"),
            stores=f"{scripting.SOURCE}DATASTORE kafka:///{self.last_topic}{ending} OF {format} AS OUT "
                   "DESCRIBED BY GROUP BANK;\n", **parts))
        log = imslog.Log()
        log.commit(*changes or [account()])
        result = weir("convert", "--script=engine.sqd", write("bank.log", log.bytes()), status=status)
        return result if status else sorted(self.read(self.last_topic), key=lambda m: m.position)

    def keys(self, *changes, **how):
        return [m.key.decode() for m in self.deliver(*changes, **how)]

    def refuses(self, *changes, **how):
        return self.deliver(*changes, status=1, **how)


@test
def separators():
    """values that hold the separator, or nothing, still give distinct keys"""
    pairs = [("A|B", "C"), ("A", "B|C"), ("A\\", "B"), ("A", ""), ("", "A")]
    with Site() as site:
        equal(site.keys(*(account(text(number, 6), text(owner, 6)) for owner, number in pairs),
                        imslog.insert("BANKDB", "CUST", text("", 16), key=text("", 6))),
              [r"A\|B|C", r"A|B\|C", r"A\\|B", "A|", "|A", r"\x404040404040"])
        blank = [m.partition for m in site.read(site.last_topic) if m.key in (b"|A", rb"\x404040404040")]
        equal(blank[0], blank[1], "partitions of a blank root and its child")


@test
def same_value_other_bytes():
    """a key that is invalid, or valid with an unusual sign or blanks, is followed by its bytes"""
    cases = {"PIC S9(11) COMP-3": {"00000000007C": "7", "00000000007D": "-7", "00000000007F": "7*",
                                   "00000000000C": "0", "00000000000D": "0*", "404040404040": "0*",
                                   "000000000000": "*"},
             "PIC 9(6)": {"F0F0F0F0F0F7": "7", "4040404040F7": "7*"},
             "PIC S9(6)": {"F0F0F0F0F0C7": "7", "F0F0F0F0F0D7": "-7", "F0F0F0F0F0F7": "7*"},
             "PIC S9(6) SIGN LEADING": {"C0F0F0F0F0F7": "7", "D0F0F0F0F0F7": "-7", "B0F0F0F0F0F7": "-7*"},
             "PIC S9(5) SIGN LEADING SEPARATE": {"4EF0F0F0F0F0": "0", "60F0F0F0F0F0": "0*"}}
    with Site() as site:
        for picture, values in cases.items():
            equal(site.keys(*(account(bytes.fromhex(stored)) for stored in values), key_items=[f"05 N {picture}"]),
                  ["C00042|" + value.replace("*", rf"\xC3F0F0F0F4F2{stored}") for stored, value in values.items()])
        equal(site.keys(account(text("A", 6)), account(text("A\0", 6)), options="STRIP NULLS"),
              ["C00042|A", r"C00042|A\xC3F0F0F0F4F2C10040404040"])
        equal(site.keys(account(b"\x40" * 6), key_items=["05 N PIC 9(6)"], format="DEBEZIUM"),
              ['{"CUST-ID":"C00042","N":0,"_stored":"C3F0F0F0F4F2404040404040"}'])


@test
def idle_shifts():
    """in a mixed code page, shifts that leave no trace in the text still give distinct keys"""
    # In page 939, X'42C1' is a full-width A. X'0E' and X'0F' shift out and in.
    values = {"0E42C10F4040": "\uFF21", "C1C2C3C4C5C6": "ABCDEF", "0E0FC1404040": "A*", "0E42C10F0E0F": "\uFF21*"}
    with Site() as site:
        equal(site.keys(*(account(bytes.fromhex(stored)) for stored in values), options="DATA ENCODING SCHEME = 939"),
              ["C00042|" + value.replace("*", rf"\xC3F0F0F0F4F2{stored}") for stored, value in values.items()])


@test
def hidden_keys():
    """a hashed field is hashed in the key; a masked or dropped one needs a hash key, or is refused"""
    stored = keyed_hash(text("C00042A10001"))
    with Site() as site:
        equal(site.keys(options=HASHED, fields="HASH ACCT-NO;"), [f"C00042|{keyed_hash(b'A10001')}"])
        equal(site.keys(options=HASHED, fields="MASK ACCT-NO KEEP 2;"), [rf"C00042|****01\h{stored}"])
        equal(site.keys(options=HASHED, fields="DROP ACCT-NO;"), [rf"C00042\h{stored}\@BANKDB.ACCT"])
        equal(site.keys(options=HASHED, fields="HASH N;", key_items=["05 N PIC 9(6)"]),
              [rf"C00042|{keyed_hash(b'0')}\h{stored}"])
        for hiding in ("MASK ACCT-NO KEEP 2;", "DROP CUST-ID;"):
            site.refuses(fields=hiding).says("engine.sqd:8", "same Kafka key", "HASH KEY")
        site.refuses(options=HASHED, fields="MASK ACCT-NO;", format="DEBEZIUM").says("HASH the field")
        site.refuses(fields="DROP ACCT-BAL;", key_is="KEY IS ACCT-BAL").says("DROP hides it")


@test
def named_keys():
    """KEY IS keys by its fields in their order, within the root's partition; SETURLKEY overrides it"""
    with Site() as site:
        message, = site.deliver(key_is="KEY IS ACCT-BAL, ACCT-NO")
        equal((message.key, message.partition),
              (b"1.50|A10001", java_partition(b"C00042", site.partition_count(site.last_topic))))
        equal(site.keys(key_is="KEY IS ACCT-BAL", ending="/root_key"), ["C00042"])
        equal(site.keys(key_is="KEY IS ACCT-BAL", body="SETURLKEY(OUT, 'mine') REPLICATE(OUT)"), ["mine"])
        equal(site.keys(key_is="KEY IS ACCT-NO"), [r"A10001\@BANKDB.ACCT"])


@test
def odd_named_keys():
    """a field that KEY IS names twice is two members; fillers alone make no key"""
    with Site() as site:
        equal(site.keys(key_is="KEY IS ACCT-NO, ACCT-NO", format="DEBEZIUM"),
              ['{"ACCT-NO":"A10001","ACCT_ACCT-NO":"A10001"}'])
        site.refuses(key_is="KEY IS G", key_items=["05 G", "10 FILLER PIC X(6)"]).says("G holds only fillers")


@test
def types_in_one_topic():
    """types that share a topic get different keys, under /root_key and by further descriptions too"""
    write("other.dbd", scripting.DBD.replace("BANKDB", "OTHERDB"))
    bank, other = (imslog.insert(name, "CUST", text("C00042Ada", 16), key=text("C00042"))
                   for name in ("BANKDB", "OTHERDB"))
    with Site() as site:
        def keys(topic, url, clauses, body="REPLICATE(OUT)"):
            scripting.write_bank()
            copybooks = "".join(f"DESCRIPTION COBOL cust.cpy AS {clause};" for clause in clauses)
            descriptions = scripting.DESCRIPTIONS.replace(
                "END GROUP;", f"DESCRIPTION IMSDBD other.dbd AS OTHERDB; {copybooks} END GROUP;")
            log = imslog.Log()
            log.commit(bank, other)
            weir("convert", write("bank.log", log.bytes()), "--script", write("engine.sqd", scripting.script(
                body, descriptions=descriptions,
                stores=f"{scripting.SOURCE}DATASTORE 'kafka:///{url}' OF JSON AS OUT DESCRIBED BY GROUP BANK;")))
            return [m.key.decode() for m in sorted(site.read(topic), key=lambda m: m.position)]

        client = "CLIENT FOR SEGMENT CUST IN DATABASE OTHERDB"
        topic = site.topic("roots")
        equal(keys(topic, f"{topic}/root_key", [f"{client} KEY IS CUST-NAME"]), ["C00042", r"C00042\@OTHERDB.CUST"])
        topic = site.topic("seconds")
        equal(keys(topic, "*", [client, f"OURS FOR SEGMENT CUST IN DATABASE BANKDB TOPIC {topic}",
                                f"THEIRS FOR SEGMENT CUST IN DATABASE OTHERDB TOPIC {topic}"],
                   "IF RECNAME() = 'CUSTOMER' REPLICATE(OUT, OURS) IF RECNAME() = 'CLIENT' REPLICATE(OUT, THEIRS)"),
              ["C00042", r"C00042\@OTHERDB.CUST"])


@test
def missing_keys():
    """a key that was not logged is taken from the images, and otherwise the engine stops"""
    without_data = account(call=imslog.delete, data=None)
    with Site() as site:
        equal(site.keys(account(key=None, path=[("CUST", text("C00042Ada", 16))])), ["C00042|A10001"])
        site.refuses(account(key=None)).says("ACCT", "position", "Capture it with KEY")
        equal(site.keys(without_data, key_is="KEY IS ACCT-NO"), [r"A10001\@BANKDB.ACCT"])
        site.refuses(without_data, key_is="KEY IS ACCT-BAL").says("Capture it with DATA")


@test
def avro_tombstones():
    """under FORMAT CONFLUENT TOMBSTONE a delete is its key alone, as is a key that an update left"""
    update = account(call=imslog.replace, before=text("A10001") + packed(100, 5))
    with Site() as site, Registry() as registry:
        how = {"format": "AVRO FORMAT CONFLUENT TOMBSTONE", "options": f"CONFLUENT REPOSITORY '{registry.url}'"}
        insert, delete = site.deliver(account(), account(call=imslog.delete), **how)
        equal((insert.key, delete.key, delete.value), (b"C00042|A10001", b"C00042|A10001", None))
        schema = weir("schema", "--script=engine.sqd", "--segment=ACCT").out
        equal(read_datums(schema, insert.value[5:])[0]["after_image"]["acct_no"], "A10001")
        equal([(m.key, m.value is None) for m in site.deliver(update, key_is="KEY IS ACCT-NO, ACCT-BAL", **how)],
              [(b"A10001|1.00", True), (b"A10001|1.50", False)])


@test
def tombstones_need_unique_keys():
    """tombstones are refused where one would stand for other segments, unless KEY IS names a key"""
    with Site() as site:
        for dbd in (NOT_UNIQUE, NO_KEY):
            site.refuses(dbd=dbd, format="DEBEZIUM").says("bank.dbd:4", "no unique key", "KEY IS")
        site.refuses(format="DEBEZIUM", ending="/root_key").says("whole root")
        delete = account(call=imslog.delete)
        equal(len(site.deliver(delete, dbd=NOT_UNIQUE, format="DEBEZIUM", key_is="KEY IS ACCT-NO")), 2)
        equal(len(site.deliver(delete, dbd=NOT_UNIQUE, format="DEBEZIUM WITHOUT TOMBSTONES")), 1)


@test
def null_from_seturlkey():
    """a change to which SETURLKEY gives a null has its usual key, under the usual rules"""
    null, given = (f"SETURLKEY(OUT, {key}) REPLICATE(OUT)" for key in ("CUST-NAME", "'mine'"))
    delete = account(call=imslog.delete)
    update = account(call=imslog.replace, before=text("A10001") + packed(100, 5))
    with Site() as site:
        for change, how, cause in [
                (delete, {"dbd": NOT_UNIQUE, "format": "DEBEZIUM"}, "no unique key"),
                (account(), {"fields": "MASK ACCT-NO;"}, "hides part of the key"),
                (account(key=None), {}, "Capture it with KEY")]:
            site.refuses(change, body=null, **how).says(cause)
            equal(set(site.keys(change, body=given, **how)), {"mine"})
        moved = site.deliver(update, body=null, format="DEBEZIUM", key_is="KEY IS ACCT-BAL")
        equal([m.value is None for m in moved], [False, True, False])


main()
