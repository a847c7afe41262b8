#!/usr/bin/python3
"""The alert rules in examples/, as Prometheus and its tools judge them."""

import contextlib
import datetime
import fcntl
import json
import os
import pathlib
import re
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import custdb
from custdb import new
from imslog import SECOND, Log, frame, stck
from monitoring import LOOPBACK, fetch, free_port, needs, promtool
from server import Server, add, create
from weirtest import EXAMPLES, ROOT, equal, main, test, wait_for, write

RULES = EXAMPLES / "alerts.yml"


@test
def rules():
    """promtool accepts the rules, and they fire at the right times on made-up series"""
    assert "SUCCESS" in promtool("check", "rules", "--lint-fatal", RULES)
    assert "SUCCESS" in promtool("test", "rules", ROOT / "t/alerts.yml")


def recent_log(name="IMS1", seconds_ago=60):
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    return Log(name, clock=stck(now.isoformat()) - seconds_ago * SECOND)


def arrive(folder, log, *calls):
    """One more log file, with a unit for each call."""
    for call in calls:
        log.commit(call)
    log.checkpoint()
    write(f"{folder}/{log.lsn}.log", frame(log.take()))


class Scene(contextlib.ExitStack):
    """Several servers, each in a folder of its own name, and a Prometheus that scrapes them."""

    def __init__(self):
        super().__init__()
        self.ports = {}
        self.port = free_port()

    def serve(self, name, members=("IMS1",), **engines):
        self.ports[name] = free_port()
        cab = f"{name}/bank.cab"
        create(f"--metrics={LOOPBACK}:{self.ports[name]}", cab=cab,
               sources={member: f"{name}/{member}" for member in members})
        for engine, flags in (engines or {"files": ()}).items():
            add(engine, f"--to={name}/{engine}/", *flags, described=custdb.described(), cab=cab)
        return self.enter_context(Server(cab=cab))

    def start_prometheus(self):
        """With the shipped rules, but their durations cut to a few seconds. Offsets stay, so that
        a rise never becomes its own measure, and an alert fires for as long as its trouble lasts."""
        hasty = re.sub(r"for: \w+", "for: 1s", RULES.read_text())
        write("alerts.yml", re.sub(r"\[\d+m", "[4s", hasty))
        targets = [{"targets": [f"{LOOPBACK}:{port}"], "labels": {"instance": name}}
                   for name, port in self.ports.items()]
        write("prometheus.yml", json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["alerts.yml"], "scrape_configs": [{"job_name": "weir", "static_configs": targets}]}))
        prometheus = self.enter_context(subprocess.Popen(
            ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
             f"--web.listen-address={LOOPBACK}:{self.port}"], stderr=subprocess.DEVNULL))
        self.callback(prometheus.kill)

    def firing(self):
        with contextlib.suppress(ConnectionError):
            status, text = fetch(self.port, "/api/v1/alerts")
            if status == 200:
                labels = [a["labels"] for a in json.loads(text)["data"]["alerts"] if a["state"] == "firing"]
                return {(l["alertname"], l["instance"], l.get("source") or l.get("engine")) for l in labels}
        return set()

    def expect(self, alerts, meanwhile=lambda: None):
        """Waits until just these fire."""
        def settled():
            meanwhile()
            found.append(self.firing())
            return found[-1] == alerts or time.sleep(0.25)

        found = []
        with contextlib.suppress(AssertionError):  # What differs is shown below.
            wait_for(settled, "the alerts")
        equal(found[-1], alerts, "alerts")


@test
def live():
    """a real Prometheus fires each alert for the server that has that trouble, and none for an idle one"""
    needs("prometheus")
    hang = write("hang", f"#!/bin/sh\nflock {pathlib.Path.cwd()}/gate true\n")
    hang.chmod(0o755)
    write("numbers.cpy", "       01 C.\n          05 ID PIC X(4).\n          05 N PIC 9(16).\n")
    numeric = ["--copybook=CUSTOMER=numbers.cpy"]  # A name is no number.
    with Scene() as scene, open("gate", "w", encoding="ascii") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        scene.serve("idle")
        arrive("idle/IMS1", recent_log(), new(1))

        engines = scene.serve("engines", well=(), paused=(), strict=[*numeric, "--strict"],
                              hung=["--pre-change-exit=./hang", "--change-sequence=1"])
        engines.verb("pause", "--engine=paused")
        arrive("engines/IMS1", recent_log(), new(1), new(2), new(3))

        scene.serve("merge", ("IMS1", "IMS2"))
        arrive("merge/IMS1", recent_log(), new(1))
        arrive("merge/IMS2", recent_log("IMS2", seconds_ago=120))

        scene.serve("quiet")
        arrive("quiet/IMS1", recent_log(seconds_ago=7200), new(1))

        scene.serve("gap")
        holed = recent_log()
        arrive("gap/IMS1", holed, new(1))
        holed.lsn += 10
        arrive("gap/IMS1", holed, new(2))

        scene.serve("stopped").verb("stop")
        scene.serve("down").stop()
        scene.serve("dirty", files=numeric)
        scene.start_prometheus()

        lasting = {("WeirEngineFailed", "engines", "strict"), ("WeirMergeStalled", "merge", "IMS2"),
                   ("WeirSourceQuiet", "quiet", "IMS1"), ("WeirLogGap", "gap", "IMS1"),
                   ("WeirNotCapturing", "stopped", None), ("WeirDown", "down", None)}
        dirty = recent_log()
        arrive("dirty/IMS1", dirty)
        scene.expect(lasting | {("WeirEngineStalled", "engines", "paused"),
                                ("WeirEngineStalled", "engines", "hung")})

        gate.close()
        engines.verb("resume", "--engine=paused")
        scene.expect(lasting | {("WeirInvalidFieldsRising", "dirty", "files")},
                     lambda: arrive("dirty/IMS1", dirty, new(1)))


main()
