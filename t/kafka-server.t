#!/usr/bin/python3
"""Delivery to Kafka by the server: restarts, kills, outages and expired evidence."""

import contextlib
import os
import pathlib
import random
import shutil
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import kafka
import model
import scripting
from kafka import CONFIG, Cluster, once_in_order
from server import CAB, Server, add, create, delivered, engine, killed_at, run_until_idle
from simulation import BANK, simulate
from weirtest import SEED, equal, main, parse_lines, test, weir, write

STATE = f"{CAB}.state"
SECRET = "s3cret-Tr0ub4dor"


def prepare(*flags, changes=600, logstream="256M"):
    """A cab, and a log in several files that have not arrived yet."""
    simulate("--to=aside/", "--file-size=100K", "--other=0", f"--changes={changes}", *flags)
    create(f"--size={logstream}")
    return model.files("aside"), model.expected({"IMS1": "aside"})


def arrive(*paths):
    for path in paths:
        shutil.copy(path, "logs")
    return model.expected({"IMS1": "logs"})


def deliver(*paths):
    """Runs the server over them, and returns how many changes have arrived in all."""
    count = len(arrive(*paths))
    run_until_idle()
    return count


@contextlib.contextmanager
def bus_to_bank(*flags, partitions=1):
    """A cluster with the topic "bank", and an engine "bus" that delivers to it."""
    with Cluster(faults=True) as cluster:
        cluster.topic(partitions=partitions)
        add("bus", "--to=kafka:///bank", *flags)
        yield cluster


def copy_state(source, to):
    shutil.copytree(source, to, dirs_exist_ok=True, ignore=shutil.ignore_patterns("control"))


def leaves_no_doubt():
    """Whether a kill now would leave every engine sure of what Kafka has. Only then is a new source
    accepted, which is tried on a copy of the site."""
    copy_state(f"{STATE}/engines", f"copy/{STATE}/engines")
    return weir("modify", shutil.copy(CAB, "copy"), "--source=IMS2=logs2", status=None).status == 0


def by_sender(messages):
    return [[m for m in messages if m.sender == sender] for sender in {m.sender for m in messages}]


def flood(cluster, topic):
    """The mock keeps 5 MB a partition, so this expires all that was in partition 0."""
    cluster.kcat("-P", "-t", topic, "-p", 0, stdin=(b"x" * 100_000 + b"\n") * 60)


@test
def restarts():
    """runs that follow one another deliver each change once, also from a state that is older"""
    files, expected = prepare()
    with Cluster() as cluster:
        topic = cluster.topic()
        add("bus", f"--to=kafka:///{topic}")
        so_far = arrive(files[0])
        run_until_idle()
        once_in_order(cluster.read(topic), so_far)
        copy_state(STATE, "backup")
        arrive(files[1])
        run_until_idle()
        copy_state("backup", STATE)
        run_until_idle()  # It finds more than it has to send, and must remember that.
        arrive(*files[2:])
        run_until_idle()
        once_in_order(cluster.read(topic), expected)
        equal(engine("bus")["changes"], len(expected))


@test
def new_source_after_a_crash():
    """no source can be added while Kafka may be ahead of the checkpoint, lest its units be skipped"""
    files, expected = prepare()
    with Cluster() as cluster:
        add("bus", f"--to=kafka:///{cluster.topic()}")
        arrive(*files)
        with Server() as server:
            server.wait_for_changes("bus", len(expected))
            server.kill()
        weir("modify", CAB, "--source=IMS2=logs2", status=1).says("engine bus", "--until-idle")
        run_until_idle()
        weir("modify", CAB, "--source=IMS2=logs2")


@test
def two_targets_with_one_url():
    """two targets of one engine may have the same URL"""
    files, expected = prepare()
    with Cluster() as cluster:
        topic = cluster.topic()
        script = weir("convert", *BANK, f"--to=kafka:///{topic}", "--print-script").out.decode()
        write("two.sqd", script[:script.index("PROCESS")] + f"""
            DATASTORE 'kafka:///{topic}' OF JSON AS OTHER DESCRIBED BY GROUP LAYOUTS;
            PROCESS INTO TARGET, OTHER SELECT {{
                IF CDCOP(SOURCE) = 'I' {{ REPLICATE(TARGET) }} ELSE {{ REPLICATE(OTHER) }}
            }} FROM SOURCE;""")
        weir("add", CAB, "--engine=bus", "--script=two.sqd")
        run_until_idle()
        copy_state(STATE, "backup")
        arrive(*files)
        run_until_idle()
        copy_state("backup", STATE)
        run_until_idle()
        senders = by_sender(cluster.read(topic))
        equal(len(senders), 2)
        for messages in senders:
            inserts = messages[0].change["change_op"] == "I"
            once_in_order(messages, [c for c in expected if (c["change_op"] == "I") == inserts])


@test
def killed_between_commits():
    """killed between the commits of two topics, at the sync of its EXCEPTION store, a script doubles
    and loses nothing in any of the three"""
    invalid = b"\x40" * 5
    units = [[scripting.account(balance, number=f"A{unit}000{i}")
              for i, balance in enumerate((1, -1, invalid))] for unit in range(4)]
    scripting.write_bank()
    write("engine.sqd", scripting.script(
        "IF ACCT-BAL < 0 { SETURL(OUT, 'kafka:///red') } ELSE { SETURL(OUT, 'kafka:///black') }"
        "REPLICATE(OUT)", fields="INVALID ACCT-BAL EXCEPTION;", stores=scripting.SOURCE + """
        DATASTORE 'kafka:///black' OF JSON AS OUT DESCRIBED BY GROUP BANK EXCEPTION BAD;
        DATASTORE 'bad.jsonl' OF JSON AS BAD DESCRIBED BY GROUP BANK;"""))
    create()
    with Cluster(faults=True) as cluster:
        for topic in ("black", "red"):
            cluster.topic(topic)
        weir("add", CAB, "--engine=bus", "--script=engine.sqd")
        for count in range(1, len(units) + 1):
            scripting.write_log(units[:count], "logs/a")
            if count > 1:  # Its first sync comes as it is resumed.
                assert killed_at("fdatasync", 2, [os.path.abspath("bad.jsonl")])
            run_until_idle()
        found = [[m.change for m in cluster.read(topic)] for topic in ("black", "red")]
    for i, changes in enumerate([*found, parse_lines(pathlib.Path("bad.jsonl").read_bytes())]):
        equal([c["after_image"]["ACCT-NO"] for c in changes], [f"A{unit}000{i}" for unit in range(4)])


def cause_trouble(cluster, chance):
    broker = chance.randint(1, 2)
    match chance.randrange(6):
        case 0:
            cluster.order("down", chance.choice([broker, -1]))
            time.sleep(chance.uniform(0, 0.2))
            cluster.order("up", -1)
        case 1:
            cluster.order("delay", broker, kafka.PRODUCE, 400)
        case 2:
            cluster.order("delay", broker, kafka.END_TRANSACTION, 400)
        case 3:
            cluster.order("error", kafka.END_TRANSACTION, kafka.INVALID_ID_MAPPING)
        case 4:
            cluster.order("error", kafka.PRODUCE, kafka.CUT_CONNECTION)


@test
def fifty_kills():
    """across 50 kills, outages, aborts and lost replies, two engines on one topic each put every
    change in its partition once, in order"""
    [file], expected = prepare("--file-size=1G", changes=6000)
    log = file.read_bytes()
    chance = random.Random(SEED)
    with Cluster(faults=True, broker_count=2) as cluster:
        cluster.configure("socket.timeout.ms=300", "batch.num.messages=7", "retry.backoff.ms=10",
                          "reconnect.backoff.ms=10", "reconnect.backoff.max.ms=50")
        cluster.topic(partitions=4)
        for name in ("one", "two"):
            add(name, "--to=kafka:///bank", "--max-rate=200", "--threads=1")
        for kill in range(50):
            # The log arrives in parts, so however slow the machine, the work lasts through the kills.
            with open("logs/a", "ab") as growing:
                growing.write(log[growing.tell():len(log) * (kill + 1) // 51])
            before = {name: engine(name)["changes"] for name in ("one", "two")}
            with Server() as server:
                if chance.random() < 0.8:  # Otherwise it dies while it recovers.
                    name = min(before, key=before.get)
                    server.wait_for_changes(name, before[name] + 1)
                cause_trouble(cluster, chance)
                time.sleep(chance.uniform(0, 0.2))
                assert server.kill(), server.log
        assert all(0 < engine(name)["changes"] < len(expected) for name in ("one", "two"))
        write("logs/a", log)
        for name in ("one", "two"):
            weir("modify", CAB, f"--engine={name}", "--max-rate=1000000")
        run_until_idle()
        senders = by_sender(cluster.read("bank"))
        equal(len(senders), 2)
        for messages in senders:
            once_in_order(messages, expected)


@test
def outage_stalls_one_engine():
    """brokers that are down stall their engine alone, which goes on by itself, or stops if told"""
    files, expected = prepare(changes=10000, logstream="1M")
    with bus_to_bank(partitions=8) as cluster:
        add("files")
        cluster.order("down", -1)
        with Server() as server:
            count = len(arrive(files[0]))
            server.wait_for_changes("files", count)
            server.wait_for(lambda: "kafka:///bank: waiting: " in server.log, "a warning")
            cluster.order("up", -1)
            server.wait_for_changes("bus", count)
            cluster.order("down", -1)
            arrive(*files[1:])
            server.wait_for_changes("files", len(expected))
            equal(engine("bus")["changes"], count)
            server.stop()
            assert "stopped while waiting" in server.log, server.log
        cluster.order("up", -1)
        run_until_idle()
        once_in_order(cluster.read("bank"), expected)
        equal(parse_lines(delivered("files")), expected)


@test
def expiry_after_a_crash():
    """after a crash, an engine stops if what it may have sent has expired"""
    files, _ = prepare()
    with bus_to_bank() as cluster:
        with Server() as server:
            server.wait_for_changes("bus", len(arrive(files[0])))
            server.kill()
        flood(cluster, "bank")
        arrive(*files[1:])
        run_until_idle(status=1).says("topic bank, partition 0, may have expired", "--from")
        assert not any(m.headers for m in cluster.read("bank"))


@test
def expiry_after_a_stop():
    """after a clean stop there is no doubt, and an engine may outlast its topic's retention"""
    files, expected = prepare()
    with bus_to_bank() as cluster:
        count = deliver(files[0])
        flood(cluster, "bank")
        arrive(*files[1:])
        run_until_idle()
        once_in_order([m for m in cluster.read("bank") if m.headers], expected[count:])


@test
def expiry_after_a_bad_value():
    """nor is there any after a stop at an invalid value, however long the mending takes"""
    files, expected = prepare("--invalid=1")
    arrive(*files)
    with bus_to_bank("--strict") as cluster:
        run_until_idle(status=1).says("invalid field")
        assert 0 < engine("bus")["changes"] < len(expected)
        flood(cluster, "bank")
        run_until_idle(status=1).says("invalid field")


@test
def whole_units():
    """under a rate limit too, what is committed ends with a unit"""
    files, expected = prepare("--unit-size=97", changes=97 * 12)
    counts = set()
    with Cluster() as cluster:
        add("bus", f"--to=kafka:///{cluster.topic()}", "--max-rate=600")
        with Server() as server:
            for file in files:
                so_far = len(arrive(file))
                server.wait_for(lambda: counts.add(engine("bus")["changes"]) or so_far in counts,
                                f"{so_far} changes")
    assert len(counts) > 3 and all(count % 97 == 0 for count in counts), counts
    equal(max(counts), len(expected))


@test
def rate_of_a_second_target():
    """a rate limit counts whole units, though the script's first target takes none of them"""
    files, expected = prepare("--unit-size=50", changes=300)
    arrive(*files)
    with Cluster() as cluster:
        script = weir("convert", *BANK, "--to=idle/", "--print-script").out.decode()
        write("two.sqd", script[:script.index("PROCESS")] + f"""
            DATASTORE 'kafka:///{cluster.topic()}' OF JSON AS BUS DESCRIBED BY GROUP LAYOUTS;
            PROCESS INTO TARGET, BUS SELECT {{ REPLICATE(BUS) }} FROM SOURCE;""")
        weir("add", CAB, "--engine=bus", "--script=two.sqd", "--max-rate=200")
        start = time.monotonic()
        run_until_idle()
        assert time.monotonic() - start >= 1.1
    equal(engine("bus")["changes"], len(expected))


@test
def idle_engine():
    """an engine that has been idle leaves no doubt when it is killed, until it sends again"""
    files, expected = prepare(changes=1000)
    with Cluster(faults=True) as cluster:
        for name in ("idle", "woken"):
            cluster.topic(name, partitions=1)
            add(name, f"--to=kafka:///{name}")
        with Server() as server:
            count = len(arrive(files[0]))
            server.wait_for_changes("idle", count)
            server.wait_for_changes("woken", count)
            server.verb("pause", "--engine=idle")
            time.sleep(10)  # The promised time.
            server.wait_for(leaves_no_doubt, "the engines to note that they are idle")
            server.wait_for_changes("woken", len(arrive(*files[1:])))
            server.kill()
        for name in ("idle", "woken"):
            flood(cluster, name)
        result = run_until_idle(status=1).says("topic woken, partition 0, may have expired")
        assert "topic idle" not in result.err, result.err
        once_in_order([m for m in cluster.read("idle") if m.headers], expected[count:])


@test
def expiry_while_idle():
    """what expired while an engine was idle is not in doubt if it fails as it wakes"""
    files, expected = prepare()
    with bus_to_bank() as cluster:
        with Server() as server:
            count = len(arrive(files[0]))
            server.wait_for_changes("bus", count)
            time.sleep(10)  # The promised time.
            server.wait_for(leaves_no_doubt, "the engine to note that it is idle")
            flood(cluster, "bank")
            cluster.order("error", kafka.ADD_PARTITIONS, kafka.TOPIC_DENIED)
            arrive(*files[1:])
            server.wait_for(lambda: engine("bus")["state"] == "failed", "the engine to fail")
        run_until_idle()
        once_in_order([m for m in cluster.read("bank") if m.headers], expected[count:])


@test
def among_other_producers():
    """reading back through others' messages says when it is slow, and can be stopped"""
    files, _ = prepare()
    with bus_to_bank() as cluster:
        deliver(files[0])
        cluster.kcat("-P", "-t", "bank", "-X", "batch.num.messages=1", stdin=b"x\n" * 2000)
        cluster.order("rtt", 1, 200)  # The mock gives one batch for each request.
        with Server() as server:
            server.wait_for(lambda: "kafka:///bank: waiting: " in server.log, "a warning")
        assert "stopped while waiting" in server.log, server.log


@test
def read_back_that_fails():
    """a failure in reading back is reported, though each attempt gets some way"""
    files, expected = prepare()
    with bus_to_bank() as cluster:
        deliver(files[0])
        cluster.kcat("-P", "-t", "bank", "-X", "batch.num.messages=1", stdin=b"x\n" * 3)
        for code in (0, kafka.CORRUPT_MESSAGE) * 3:
            cluster.order("error", kafka.FETCH, code)
        arrive(*files[1:])
        run_until_idle().says("is tried again: topic bank")
        once_in_order([m for m in cluster.read("bank") if m.headers], expected)


@test
def another_cluster():
    """a topic that has lost what the engine put there stops it; one that has grown does not"""
    files, expected = prepare()
    with bus_to_bank(partitions=2) as cluster:
        count = deliver(files[0])
    arrive(*files[1:])
    for partitions, cause in [(1, "had 2 partitions, and now has 1"), (2, "but had reached")]:
        with Cluster() as cluster:
            cluster.topic(partitions=partitions)
            run_until_idle(status=1).says(cause)
    with Cluster() as cluster:
        cluster.topic(partitions=5)
        for partition in (0, 1):
            cluster.kcat("-P", "-t", "bank", "-p", partition, stdin=b"x\n" * count)
        run_until_idle().says("has grown to 5 partitions")
        messages = [m for m in cluster.read("bank") if m.headers]
        once_in_order(messages, expected[count:])
        equal({m.partition for m in messages}, {0, 1})


@test
def mended_setting():
    """an engine that a large message stopped goes on from there once the setting is raised"""
    files, expected = prepare()
    arrive(*files)
    with Cluster() as cluster:
        topic = cluster.topic()
        add("bus", f"--to=kafka:///{topic}")
        cluster.configure("message.max.bytes=1000")
        run_until_idle(status=1).says("Raise message.max.bytes")
        cluster.configure()
        run_until_idle()
        once_in_order(cluster.read(topic), expected)


@test
def secrets_are_not_stored():
    """the cab, the state, display and the log hold the settings' path at most"""
    files, expected = prepare()
    arrive(*files)
    with Cluster(faults=True) as cluster:
        cluster.configure(f"sasl.password={SECRET}", f"basic.auth.user.info=me:{SECRET}")
        pathlib.Path(CONFIG).rename("client.properties")
        add("bus", f"--to=kafka:///{cluster.topic()}", "--kafka-config=client.properties")
        with Server() as server:
            server.wait_for_changes("bus", len(expected))
            write("shown", server.verb("display").out + server.verb("display", "--json").out)
        weir("add", CAB, "--engine=other", *BANK, f"--to=kafka://me:{SECRET}@localhost/t", status=2)
    equal([path.name for path in pathlib.Path().rglob("*")
           if path.is_file() and SECRET.encode() in path.read_bytes()], ["client.properties"])


main()
