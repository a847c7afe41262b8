"""A Kafka cluster for a test, and kcat to read it.

The cluster is librdkafka's mock, in a process of its own. If WEIR_TEST_KAFKA names the brokers of
a real one that creates topics on demand, that is used instead, and tests that need to cause faults
are skipped. WEIR_TEST_KAFKA_CONFIG may name a file with its security settings.
"""

import collections
import dataclasses
import io
import json
import os
import pathlib
import subprocess
import uuid

from weirtest import BUILD, TIMEOUT_SECONDS, Skip, equal, parse_json, write

REAL_BROKERS = os.environ.get("WEIR_TEST_KAFKA")
REAL_CONFIG = os.environ.get("WEIR_TEST_KAFKA_CONFIG")
CONFIG = "sqdata_kafka_producer.conf"

# From Kafka's protocol guide: kinds of request, and error codes.
PRODUCE, FETCH, LIST_OFFSETS, INIT_PRODUCER, ADD_PARTITIONS, END_TRANSACTION = 0, 1, 2, 22, 24, 26
UNKNOWN_TOPIC, NOT_LEADER, MESSAGE_TOO_LARGE, NOT_ENOUGH_REPLICAS = 3, 6, 10, 19
TOPIC_DENIED, INVALID_ID_MAPPING, TRANSACTIONAL_ID_DENIED, PRODUCER_FENCED = 29, 49, 53, 90
CORRUPT_MESSAGE = 2
CUT_CONNECTION = -195  # The mock's own.


@dataclasses.dataclass
class Message:
    partition: int
    headers: dict
    key: bytes
    value: bytes

    @property
    def position(self):
        return self.headers["weir.position"]

    @property
    def sender(self):
        return self.headers["weir.sender"].split("-")[0]

    @property
    def change(self):
        return parse_json(self.value)


def parse_messages(data):
    stream = io.BytesIO(data)
    while line := stream.readline():
        partition, *sizes, headers = line.decode().rstrip("\n").split(" ", 3)
        key, value = (None if size == "-1" else stream.read(int(size)) for size in sizes)
        yield Message(int(partition), dict(h.split("=", 1) for h in headers.split(",") if h), key,
                      value)


def java_partition(key, count):
    """Utils.murmur2() of Kafka's Java client, and its choice of a partition."""
    m, mask = 0x5BD1E995, 0xFFFFFFFF
    h = 0x9747B28C ^ len(key)
    whole = len(key) // 4 * 4
    for at in range(0, whole, 4):
        k = int.from_bytes(key[at:at + 4], "little") * m & mask
        h = (h * m ^ (k ^ k >> 24) * m) & mask
    if whole < len(key):
        h = (h ^ int.from_bytes(key[whole:], "little")) * m & mask
    h = (h ^ h >> 13) * m & mask
    return ((h ^ h >> 15) & 0x7FFFFFFF) % count


def once_in_order(messages, expected):
    """These messages are those changes, and each partition holds its share in their order."""
    partitions = collections.defaultdict(list)
    for message in messages:
        partitions[message.partition].append(message.position)
    for number, positions in partitions.items():
        equal(positions, sorted(set(positions)), f"positions in partition {number}")
    equal([m.change for m in sorted(messages, key=lambda m: m.position)], expected, "changes")


class Cluster:
    """A context. `faults` says that the test will cause some."""

    def __init__(self, faults=False, broker_count=1, config=CONFIG):
        if REAL_BROKERS and faults:
            raise Skip("only the mock cluster can be made to fail")
        self.mock = None
        self.config = config
        self.brokers = REAL_BROKERS
        if not REAL_BROKERS:
            self.mock = subprocess.Popen([BUILD / "t/bin/kafka_mock", str(broker_count)], text=True,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.brokers = self.mock.stdout.readline().strip()
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.mock:
            self.mock.kill()
            self.mock.communicate()

    def configure(self, *lines):
        """Writes the file of settings."""
        security = pathlib.Path(REAL_CONFIG).read_text() if REAL_BROKERS and REAL_CONFIG else ""
        write(self.config, "\n".join([security, f"bootstrap.servers={self.brokers}", *lines, ""]))

    def order(self, *words):
        print(*words, file=self.mock.stdin, flush=True)
        equal(self.mock.stdout.readline(), "ok\n", f"answers to {words}")

    def name(self, stem):
        """For a topic. On a real cluster it is one that no earlier test has used."""
        return stem if self.mock else f"weir-test-{uuid.uuid4().hex}-{stem}"

    def topic(self, stem="bank", partitions=3):
        name = self.name(stem)
        if self.mock:
            self.order("topic", name, partitions)
        return name

    def kcat(self, *arguments, stdin=b""):
        security = ["-F", REAL_CONFIG] if REAL_BROKERS and REAL_CONFIG else ["-F", os.devnull]
        done = subprocess.run(["kcat", "-q", *security, "-b", self.brokers, *map(str, arguments)],
                              input=stdin, capture_output=True, check=False,
                              timeout=TIMEOUT_SECONDS)
        assert done.returncode == 0, f"kcat failed: {done.stderr}"
        return done.stdout

    def partition_count(self, topic):
        return len(json.loads(self.kcat("-L", "-J", "-t", topic))["topics"][0]["partitions"])

    def read(self, topic):
        """All its committed messages, each partition's in order."""
        return list(parse_messages(self.kcat(
            "-C", "-e", "-t", topic, "-o", "beginning", "-X", "isolation.level=read_committed",
            "-X", "fetch.wait.max.ms=5", "-f", r"%p %K %S %h\n%k%s")))
