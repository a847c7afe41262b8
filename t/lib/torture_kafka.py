"""A site for the sweeps whose engine delivers to librdkafka's mock cluster.

No journal can take back what Kafka has been sent. So each schedule has a new cluster and runs of its
own, and kills are real: KILL:sync:3 kills the server as it makes its third sync.
"""

import model
import sweeps
from disk import arrival
from kafka import Cluster, once_in_order
from simulation import BANK, simulate
from torture import Site
from weirtest import equal

MIDWAY = "KILL:sync:12"


class KafkaSite(Site):
    cluster = rows = None

    def set_up(self):
        start = simulate(f"--to={self.root}/logs/", "--seed=1", "--changes=300", "--other=10",
                         "--unit-size=1-60", "--file-size=30K", "--roots=3",
                         f"--unload={self.home}/bank.unload").from_time
        self.making += arrival(self.root, "logs")
        self.changes = model.expected({"IMS1": f"{self.root}/logs"})
        self.rows = [model.describe(row, model.layouts.BANK)
                     for row in model.unloaded(f"{self.home}/bank.unload")]
        self.make("create", "bank.cab", "--source=IMS1=logs", "--size=64K")
        with self.new_cluster():
            self.make("add", "bank.cab", "--engine=bus", "--to=kafka:///bank", f"--from={start}",
                      "--load=../bank.unload", "--kafka-config=../kafka.conf", "--threads=1", *BANK)

    def new_cluster(self):
        self.cluster = Cluster(faults=True, config=f"{self.home}/kafka.conf")
        self.cluster.topic()
        return self.cluster

    def begin(self):
        self.follow(())

    def follow(self, steps):
        self.runs = {}
        with self.new_cluster():
            super().follow(steps)

    def judge(self, disk, taken):
        messages = self.cluster.read("bank")
        found = sorted((message.change for message in messages), key=lambda c: c["position"])
        equal([{name: change[name] for name in row} for change, row in zip(found, self.rows)],
              self.rows, "rows")
        once_in_order(messages, found[:len(self.rows)] + self.changes)


def each_call(site, stride, faults, afters):
    return sum(sweeps.endure_each_call(site, f"{before} {fault}:{{}} {after}", stride)
               for before in ("", MIDWAY) for fault in faults for after in afters)


def real_kills(site, stride):
    """a real kill at each write, sync and rename; then perhaps a power cut"""
    return each_call(site, stride, ("KILL:write", "KILL:sync", "KILL:rename"),
                     ("", "garble", "look release drop look"))


def failing_stores(site, stride):
    """each write, sync and rename failing; then perhaps a power cut"""
    return each_call(site, stride, ("ENOSPC:write", "EIO:sync", "EIO:rename"), ("", "drop"))


KAFKA_SWEEPS = (real_kills, failing_stores)
