"""The jobs that deliver to Kafka. Each run has a new mock cluster, whose time is not counted but
which shares the machine."""

import contextlib
import dataclasses
import functools
import os
import subprocess

from jobs import job, output_folder, reference
from kafka import Cluster
from measure import HELPERS, timed
from weirtest import WEIR, equal

PARTITIONS = 4
CHECKED_MESSAGES = 100  # The last of each partition.


@contextlib.contextmanager
def new_topic(changes):
    """In the end it must have been sent so many messages."""
    with contextlib.chdir(output_folder()), Cluster(faults=True) as cluster:
        topic = cluster.topic(partitions=PARTITIONS)
        yield cluster, topic
        ends = (cluster.kcat("-Q", "-t", f"{topic}:{number}:-1") for number in range(PARTITIONS))
        equal(sum(int(end.split()[-1]) for end in ends), changes, "counts of messages")


def convert_command(source, cluster, topic):
    return [WEIR, "convert", *source.arguments, f"--to=kafka://{cluster.brokers}/{topic}",
            f"--kafka-config={os.devnull}"]


@functools.cache
def sample_of(source):
    """Those of weir's messages that the mock keeps, in the form that kafka_bare reads."""
    with new_topic(source.changes) as (cluster, topic):
        timed(convert_command(source, cluster, topic))
        messages = sorted(cluster.read(topic), key=lambda message: message.position)
    sample = bytearray()
    for message in messages:
        sample += message.partition.to_bytes(4, "big")
        headers = [text.encode() for header in message.headers.items() for text in header]
        for text in (message.key, message.value, *headers):
            sample += len(text).to_bytes(4, "big") + text
    return sample


@functools.cache
def last_lines(source):
    """Enough to hold the last messages of every partition."""
    reference(source)
    with subprocess.Popen([WEIR, "convert", *source.arguments], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        tail = ["tail", f"-n{10 * PARTITIONS * CHECKED_MESSAGES}"]
        return set(subprocess.check_output(tail, stdin=process.stdout).splitlines())


@job
class ToKafka:
    input: object
    kernel = None
    label = "convert"

    def run(self):
        source = self.input.prepare()
        with new_topic(source.changes) as (cluster, topic):
            sample = timed(convert_command(source, cluster, topic))
            values = cluster.kcat("-C", "-e", "-t", topic, f"-o-{CHECKED_MESSAGES}",
                                  "-Xfetch.wait.max.ms=1").splitlines()
        equal(len(last_lines(source).intersection(values)), len(values), "counts of right values")
        assert values, "the topic gave no message"
        return dataclasses.replace(sample, changes=source.changes)


@job
class BareProducer:
    input: object
    label = "bare producer"

    def run(self):
        source = self.input.prepare()
        messages = sample_of(source)
        with new_topic(source.changes) as (cluster, topic):
            with open("sample", "wb") as file:
                file.write(messages)
            sample = timed([HELPERS / "kafka_bare", cluster.brokers, topic, "sample",
                            source.changes])
        return dataclasses.replace(sample, changes=source.changes)
