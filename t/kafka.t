#!/usr/bin/python3
"""Delivery to Kafka in one run: URLs, keys, partitions, settings, and what stops it."""

import os
import pathlib
import re
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import kafka
import model
from kafka import CONFIG, Cluster, java_partition, once_in_order
from registry import Registry, make_certificate
from simulation import BANK, simulate
from weirtest import TIMEOUT_SECONDS, WEIR, equal, main, test, wait_for, weir, write

SECRET = "s3cret-Tr0ub4dor"


def make_log(*flags, changes=200):
    simulate("--to=bank.log", f"--changes={changes}", *flags)
    return model.expected({"IMS1": "bank.log"})


def convert(url, *flags, status=0):
    return weir("convert", *BANK, f"--to={url}", "--source=IMS1=bank.log", *flags, status=status)


def run_script(edit, status=0):
    """Runs the flags' script for kafka:///TOPIC, as `edit` changes it."""
    script = weir("convert", *BANK, "--to=kafka:///TOPIC", "--print-script").out.decode()
    return weir("convert", "--script", write("engine.sqd", edit(script)), "--source=IMS1=bank.log",
                status=status)


def key_values(change):
    """The values of the key's fields, from the root down."""
    own = {"CUSTOMER": "cust_id", "ACCOUNT": "acct_number", "CARD": "card_number",
           "POSTING": "post_id"}[change["object_name"]]
    image = change.get("after_image") or change["before_image"]
    above = [value for key in change.get("parent_key", {}).values() for value in key.values()]
    return [str(value).encode() for value in [*above, image[own]]]


def root_key(change):
    return key_values(change)[0]


def whole_key(change):
    """A posting could have the same values as a card, so its key names its segment."""
    suffix = b"\\@BANKDB.POSTING" if change["object_name"] == "POSTING" else b""
    return b"|".join(key_values(change)) + suffix


@test
def murmur2_of_the_tests():
    """the tests' own partitioner gives the hashes that Kafka's UtilsTest lists"""
    for key, signed in [(b"21", -973932308), (b"foobar", -790332482), (b"abc", 479470107),
                        (b"a-little-bit-long-string", -985981536)]:
        equal(java_partition(key, 1 << 31), signed & 0x7FFFFFFF)


@test
def keys_and_partitions():
    """each ending of a URL keys and partitions messages as the manual says"""
    expected = make_log()
    with Cluster(broker_count=2) as cluster:
        for ending, keyed_by, placed_by in [("", whole_key, root_key),
                                            ("/key", whole_key, whole_key),
                                            ("/ROOT_KEY", root_key, root_key)]:
            topic = cluster.topic("bank" + ending.replace("/", "."), partitions=5)
            convert(f"kafka://{cluster.brokers}/{topic}{ending}")
            messages, count = cluster.read(topic), cluster.partition_count(topic)
            once_in_order(messages, expected)
            for message in messages:
                equal(message.position, message.change["position"])
                equal(message.key, keyed_by(message.change))
                equal(message.partition, java_partition(placed_by(message.change), count))
                assert not message.value.endswith(b"\n")


@test
def fixed_partition():
    """a number chooses one partition, which must exist"""
    expected = make_log()
    with Cluster() as cluster:
        topic = cluster.topic()
        last = cluster.partition_count(topic) - 1
        convert(f"kafka:///{topic}/{last}")
        equal([(m.partition, m.change) for m in cluster.read(topic)], [(last, c) for c in expected])
        convert(f"kafka:///{topic}/{last + 1}", status=1).says(f"has no partition {last + 1}")


@test
def topic_for_each_segment():
    """a * stands for a description's TOPIC, or else its alias"""
    expected = make_log()
    with Cluster() as cluster:
        stem = cluster.name("ims")
        run_script(lambda s: s.replace("/TOPIC", f"/{stem}_*_cdc")
                   .replace("FOR SEGMENT CARD", "TOPIC bank.cards FOR SEGMENT CARD"))
        for segment, star in [("CUSTOMER", "CUSTOMER"), ("CARD", "bank.cards")]:
            once_in_order(cluster.read(f"{stem}_{star}_cdc"),
                          [c for c in expected if c["object_name"] == segment])


@test
def bad_urls():
    """a bad URL is refused before anything is read, and a password in one is not repeated"""
    for url, cause in [(f"kafka://me:{SECRET}@localhost/t", "cannot hold credentials"),
                       (f"kafka://localhost/t?sasl.password={SECRET}", "cannot hold credentials"),
                       ("kafka://localhost:port/t", "not a list of HOST"),
                       ("kafka://localhost,/t", "not a list of HOST"),
                       ("kafka:///two words", "topic is not valid"),
                       ("kafka:///" + "t" * 250, "topic is not valid"),
                       ("kafka:///t/rootkey", "not key, root_key or a partition"),
                       ("kafka:///t/key/0", "not key, root_key or a partition")]:
        result = convert(url, status=None).says(cause)
        assert result.status in (1, 2) and SECRET not in result.err, result.err
    run_script(lambda s: s.replace("/TOPIC", "/*")
               .replace("FOR SEGMENT CARD", "TOPIC 'a b' FOR SEGMENT CARD"),
               status=1).says("engine.sqd:", "a b makes no valid topic for CARD")
    make_log(changes=1)
    convert("kafka:///t", status=1).says("no Kafka broker is named", "bootstrap.servers")


@test
def settings_as_saved():
    """settings may have a BOM, CRLF, blanks, remarks, capitals, and lines meant for consumers"""
    expected = make_log()
    with Cluster() as cluster:
        topic = cluster.topic()
        pathlib.Path(CONFIG).rename("old")
        lines = ["\ufeff# Required", "", "  ! older remark", " Compression.Type\t= lz4  ",
                 "acks: ALL", "session.timeout.ms=45000", "group.id=readers",
                 "max.poll.interval.ms=10000", "reconnect.backoff.ms=1500",
                 *pathlib.Path("old").read_text().splitlines()]
        write("conf/client.properties", "\r\n".join(lines))
        result = convert(f"kafka:///{topic}", "--kafka-config=conf/client.properties")
        assert not re.search("warning: (?!.*waiting: )", result.err), result.err
        once_in_order(cluster.read(topic), expected)


@test
def bad_settings():
    """a bad or unsafe setting is refused by its line, and no value is repeated"""
    make_log(changes=1)
    with Cluster() as cluster:
        url = f"kafka://{cluster.brokers}/t"
        for line, cause in [
                ("acks=1", "acks would break exactly-once"),
                ("topic.request.required.acks=0", "would break exactly-once"),
                ("enable.idempotence=false", "would break exactly-once"),
                ("max.in.flight=6", "would break exactly-once"),
                ("partitioner=random", "would break exactly-once"),
                ("test.mock.num.brokers=1", "would break exactly-once"),
                (f"schema.registry.proxy.host=me:{SECRET}@proxy", "invalid value for schema"),
                ("lingr.ms=5", "unknown setting lingr.ms"),
                ("schema.registry.colour=red", "unknown setting schema.registry.colour"),
                (f"sasl.jaas.config=PlainLoginModule password='{SECRET}';", "sasl.password"),
                (f"security.protocol=ssl sasl.password={SECRET}", "invalid value for security"),
                (f"{SECRET}==", "unknown setting on this line"),
                (SECRET, "not NAME=VALUE")]:
            write(CONFIG, f"# settings\n{line}\n")
            result = convert(url, status=1).says(f"{CONFIG}:2", cause)
            assert SECRET.lower() not in result.err.lower(), result.err
        write(CONFIG, "retries=0\n")
        convert(url, status=1).says(CONFIG, "`retries` must be set >= 1")
        write(CONFIG, "linger.ms=70000\n")
        convert(url, status=1).says(CONFIG, "must be greater than `linger.ms`")
        convert(url, "--kafka-config=absent", status=1).says("absent", "No such file")


@test
def secrets_stay_out_of_debugging():
    """even librdkafka's debugging output shows no secret"""
    make_log(changes=1)
    with Cluster(faults=True) as cluster:
        cluster.configure("debug=all", f"sasl.password={SECRET}",
                          f"client.id=named-after-{SECRET}")
        result = convert(f"kafka:///{cluster.topic()}").says("named-after-[secret]")
        assert SECRET not in result.err


@test
def nothing_queues_unread():
    """settings that would have librdkafka queue its figures or its log for nobody are ignored"""
    make_log(changes=1)
    with Cluster(faults=True) as cluster:
        cluster.configure("debug=conf", "statistics.interval.ms=1", "log.queue=true")
        result = convert(f"kafka:///{cluster.topic()}").says("client.id = weir")
        assert "statistics" not in result.err, result.err


@test
def untrusted_broker():
    """a broker's certificate is verified, and one that fails stops the run"""
    make_log(changes=1)
    with Cluster(faults=True) as cluster, Registry(certificate=make_certificate("peer")) as peer:
        cluster.configure("security.protocol=SSL")
        convert(f"kafka://{peer.address}/t", status=1).says("certificate verify failed",
                                                            "ssl.ca.location")


@test
def refused_login():
    """a login that the brokers do not take stops the run, and its password is not repeated"""
    make_log(changes=1)
    with Cluster(faults=True) as cluster:
        cluster.configure("security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN",
                          "sasl.username=me", f"sasl.password={SECRET}")
        assert SECRET not in convert("kafka:///t", status=1).says("SASL", "security.protocol").err


@test
def too_large():
    """a message that is too large stops the run after the units before it, naming the setting"""
    expected = make_log("--unit-size=1")
    with Cluster() as cluster:
        topic = cluster.topic()
        cluster.configure("message.max.bytes=1000")
        result = convert(f"kafka:///{topic}", status=1).says("too large", "Raise message.max.bytes")
        count = next(i for i, change in enumerate(expected) if change["position"] in result.err)
        assert count > 0
        once_in_order(cluster.read(topic), expected[:count])


@test
def refusals():
    """what no waiting can mend stops the run, with the broker's reason and what to do"""
    make_log()
    for order, phrases in [
            (("error", kafka.PRODUCE, kafka.MESSAGE_TOO_LARGE), ["topic bank", "max.message.bytes"]),
            (("error", kafka.PRODUCE, kafka.TOPIC_DENIED), ["Topic authorization failed", "Grant"]),
            (("error", kafka.ADD_PARTITIONS, kafka.TOPIC_DENIED), ["authorization failed", "Grant"]),
            (("error", kafka.LIST_OFFSETS, kafka.TOPIC_DENIED), ["authorization failed", "Grant"]),
            (("error", kafka.INIT_PRODUCER, kafka.TRANSACTIONAL_ID_DENIED), ["Transactional Id"]),
            (("error", kafka.END_TRANSACTION, kafka.PRODUCER_FENCED), ["fenced", "id site-"]),
            (("topic-error", "bank", kafka.UNKNOWN_TOPIC), ["there is no topic bank"])]:
        with Cluster(faults=True) as cluster:
            cluster.configure("transactional.id=site")
            cluster.topic()
            for _ in range(5):  # A reply that comes late is ignored.
                cluster.order(*order)
            convert("kafka:///bank", status=1).says(*phrases)


@test
def passing_faults():
    """errors, cut connections, lost replies and aborts lose nothing and double nothing"""
    expected = make_log(changes=600)
    for orders, is_aborted in [
            ([("error", kafka.PRODUCE, code) for code in
              (0, kafka.NOT_LEADER, kafka.CUT_CONNECTION, kafka.NOT_ENOUGH_REPLICAS)], False),
            ([("delay", 1, kafka.PRODUCE, 700), ("delay", 1, kafka.END_TRANSACTION, 700)], False),
            ([("error", kafka.END_TRANSACTION, kafka.INVALID_ID_MAPPING),
              ("error", kafka.FETCH, kafka.CUT_CONNECTION)], True),
            ([("error", kafka.PRODUCE, code) for code in (0, 0, 0, 0, -1)], True)]:
        with Cluster(faults=True) as cluster:
            # A timeout could swallow the reply that causes an abort.
            cluster.configure("batch.num.messages=20", *([] if is_aborted else ["socket.timeout.ms=300"]))
            cluster.topic()
            for order in orders:
                cluster.order(*order)
            result = convert("kafka:///bank")
            assert not is_aborted or "is tried again" in result.err, result.err
            once_in_order(cluster.read("bank"), expected)


@test
def small_queue():
    """a unit far larger than librdkafka's queue goes through it"""
    expected = make_log("--unit-size=2000", changes=2000)
    with Cluster() as cluster:
        topic = cluster.topic()
        cluster.configure("queue.buffering.max.messages=100")
        convert(f"kafka:///{topic}")
        once_in_order(cluster.read(topic), expected)


@test
def many_transactions():
    """a long run is several transactions, and one that fails after others doubles nothing"""
    simulate("--to=bank.log", "--changes=50000", "--other=0")
    lines = convert("-").out.splitlines()
    with Cluster(faults=True) as cluster:
        cluster.topic(partitions=32)
        for code in (0, kafka.INVALID_ID_MAPPING):
            cluster.order("error", kafka.END_TRANSACTION, code)
        convert("kafka:///bank").says("is tried again")
        equal([m.value for m in sorted(cluster.read("bank"), key=lambda m: m.position)], lines)


@test
def slow_input():
    """a run whose input pauses commits what it has, so that consumers need not wait"""
    simulate("--to=bank.log", "--changes=3000")
    with Cluster(faults=True) as cluster, open("errors", "wb") as errors:
        cluster.configure("debug=eos")
        with subprocess.Popen([WEIR, "convert", *BANK, f"--to=kafka:///{cluster.topic()}", "-"],
                              stdin=subprocess.PIPE, stderr=errors) as process:
            process.stdin.write(pathlib.Path("bank.log").read_bytes())
            process.stdin.flush()
            wait_for(lambda: b"successfully committed" in pathlib.Path("errors").read_bytes(),
                     "a commit")
        equal(process.returncode, 0)


@test
def other_target_fails():
    """a run that another target stops leaves no transaction open for consumers to wait behind"""
    make_log()
    with Cluster(faults=True) as cluster:
        cluster.configure("debug=eos")
        script = weir("convert", *BANK, f"--to=kafka:///{cluster.topic()}", "--print-script").out.decode()
        write("two.sqd", script[:script.index("PROCESS")] + """
            DATASTORE '/dev/full' OF JSON AS OTHER DESCRIBED BY GROUP LAYOUTS;
            PROCESS INTO TARGET, OTHER SELECT { REPLICATE(TARGET) REPLICATE(OTHER) } FROM SOURCE;""")
        weir("convert", "--script=two.sqd", "bank.log", status=1).says("No space", "BeginAbort")


@test
def outage_outlasts_transaction():
    """a run waits out an outage that begins inside a transaction and lasts beyond its timeout"""
    expected = make_log()
    log = pathlib.Path("bank.log").read_bytes()
    with Cluster(faults=True) as cluster, open("errors", "wb") as errors:
        cluster.configure("transaction.timeout.ms=1000", "batch.num.messages=10")
        cluster.topic()
        cluster.order("delay", 1, kafka.PRODUCE, 60000)
        with subprocess.Popen([WEIR, "convert", *BANK, "--to=kafka:///bank", "--source=IMS1=-"],
                              stdin=subprocess.PIPE, stderr=errors) as process:
            try:
                process.stdin.write(log[:-len(log) // 8])
                process.stdin.flush()
                wait_for(lambda: cluster.read("bank"), "the first messages")
                cluster.order("down", 1)
                process.stdin.write(log[-len(log) // 8:])  # So it cannot have finished first.
                process.stdin.close()
                wait_for(lambda: b"waiting: " in pathlib.Path("errors").read_bytes(), "a warning")
                cluster.order("up", 1)
                equal(process.wait(TIMEOUT_SECONDS), 0)
            finally:
                process.kill()
        once_in_order(cluster.read("bank"), expected)


main()
