#!/usr/bin/python3
"""--metrics: what is served, where, and to whom."""

import collections
import contextlib
import os
import pathlib
import re
import shutil
import socket
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import custdb
from custdb import new
from imslog import SECOND, START, Log, frame, insert, stck
from monitoring import LOOPBACK, fetch, free_port, promtool, scrape
from server import CAB, Server, add, create, delivered, display, engine, run_until_idle
from simulation import simulate
from weirtest import ROOT, Skip, equal, main, parse_lines, test, wait_for, weir, write


def make_site(*flags, changes=100):
    port = free_port()
    simulate(f"--changes={changes}", "--invalid=5", "--to=logs/")
    create(f"--metrics={LOOPBACK}:{port}", *flags)
    add("files")
    return port


def listening(server):
    """The process's TCP listeners, as the kernel lists them: hex address and port."""
    own = set()
    for link in pathlib.Path(f"/proc/{server.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(os.readlink(link))
    rows = [line.split() for table in pathlib.Path("/proc/self/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) != 0


@test
def counts():
    """changes by segment and operation, and invalid fields, are those in the output, over restarts"""
    port = make_site(changes=600)
    run_until_idle()
    changes = parse_lines(delivered("files"))
    operations = {"I": "insert", "U": "update", "D": "delete"}
    expected = collections.Counter()
    for change in changes:
        labels = f'database="{change["database"]}",segment="{change["object_name"]}",engine="files"'
        invalid = len(change.get("invalid", ()))
        expected[f'segment_delivered_changes_total{{{labels},operation="{operations[change["change_op"]]}"}}'] += 1
        expected[f"segment_invalid_fields_total{{{labels}}}"] += invalid
        expected['engine_invalid_fields_total{engine="files"}'] += invalid
        expected['engine_changes_total{engine="files"}'] += 1
    assert expected['engine_invalid_fields_total{engine="files"}'] > 0 and len(changes) == 600

    def counted():
        return {series: value for series, value in scrape(port).items()
                if value and (series in expected or series.startswith("segment_"))}

    with Server() as server:
        equal(counted(), dict(+expected), "at the start")
        server.verb("stop")
        equal(counted(), dict(+expected), "while stopped")
        for slot in pathlib.Path(f"{CAB}.state").glob("engines/*/checkpoint.*"):
            slot.write_bytes(b"damaged")
        equal([series for series in scrape(port) if series in expected], [], "without a checkpoint")


@test
def hand_made_log():
    """a source's age, its oldest open unit and the lag behind a merge are those of the logs"""
    port = free_port()
    first, second = Log("IMS1", step=SECOND), Log("IMS2", clock=START + 5 * SECOND)
    first.unit().call(new(1))  # It stays open, from 0 s.
    committed = first.commit(new(2))
    first.clock = START + 40 * SECOND
    held = first.commit(new(3))
    newest = first.checkpoint()
    second.checkpoint()
    write("one/a.log", first.bytes())
    write("two/a.log", second.bytes())
    create(f"--metrics={LOOPBACK}:{port}", "--size=2M", "--lowoffload=7",
           sources={"IMS1": "one", "IMS2": "two"})
    add("files", described=custdb.described())
    newest_time = (newest - stck("1970-01-01T00:00:00")) / SECOND
    expected = {
        'capture_state{state="started"}': 1, 'capture_state{state="paused"}': 0, "merge_held_units": 1,
        'source_holds_merge{source="IMS1"}': 0, 'source_holds_merge{source="IMS2"}': 1,
        'source_records_total{source="IMS1"}': len(first.records),
        'source_committed_units_total{source="IMS1"}': 2, 'source_open_units{source="IMS1"}': 1,
        'source_oldest_open_seconds{source="IMS1"}': (newest - START) / SECOND,
        'source_oldest_open_seconds{source="IMS2"}': 0,
        'source_newest_record_timestamp_seconds{source="IMS1"}': newest_time,
        "logstream_size_bytes": 2 << 20, "logstream_low_ratio": 0.07, "logstream_high_ratio": 0.8,
        'engine_state{engine="files",state="running"}': 1, 'engine_behind{engine="files"}': 0,
        'engine_changes_total{engine="files"}': 1,
        'engine_lag_seconds{engine="files"}': (held - committed) / SECOND}
    found, before = {}, time.time()

    def is_as_expected():
        found.update(scrape(port))
        return expected.items() <= found.items()

    with Server() as server:
        with contextlib.suppress(AssertionError):  # What differs is shown below.
            server.wait_for(is_as_expected, "the metrics")
        equal({series: found.get(series) for series in expected}, expected)
        assert before - 1 < newest_time + found['source_age_seconds{source="IMS1"}'] < time.time() + 1


@test
def strain():
    """a paused engine and a large unit show as offload, spill and zIIP time"""
    port = free_port()
    create(f"--metrics={LOOPBACK}:{port}", "--size=64K")
    add("files")
    add("other")
    with Server("--ziip", "--memory=64K") as server:
        server.verb("pause", "--engine=files")
        simulate("--changes=3000", "--unit-size=1000", "--to=logs/")
        rising = ("logstream_offloaded_bytes_total", "logstream_backlog_bytes", "logstream_peak_ratio",
                  "logstream_throttled_seconds_total", 'source_spilled_bytes_total{source="IMS1"}',
                  'cpu_seconds_total{processor="general"}', 'cpu_seconds_total{processor="ziip"}',
                  'engine_spent_seconds_total{engine="files",activity="pause"}',
                  'engine_behind{engine="files"}')
        server.wait_for(lambda: all(map(scrape(port).get, rising)), "the strain to show")
        server.verb("resume", "--engine=files")
        server.wait_for(lambda: scrape(port)['engine_changes_total{engine="files"}'] == 3000, "all")
        server.wait_for(lambda: scrape(port)['engine_behind{engine="files"}'] == 0, "it to be idle")


@test
def conventions():
    """promtool accepts the live metrics, also with the odd characters that names may have"""
    port = free_port()
    log = Log()
    log.commit(insert("C$DB", "A#B@", custdb.customer(1), key=custdb.customer(1)[:4]))
    write("logs/a.log", frame(log.records))
    dbd = custdb.DBD.replace("CUSTDB", "C$DB").replace("CUSTOMER", "A#B@")
    create(f"--metrics={LOOPBACK}:{port}")
    add("e#1.$@-x", described=["--dbd", write("odd.dbd", dbd)])
    with Server() as server:
        series = 'segment_delivered_changes_total{database="C$DB",segment="A#B@",engine="e#1.$@-x",operation="insert"}'
        server.wait_for(lambda: scrape(port).get(series) == 1, "the change")
        equal(promtool("check", "metrics", stdin=fetch(port, "/metrics")[1]), "")


@test
def documented():
    """the manual's table has each metric's name, type, labels and help; each has a sample"""
    port = make_site("--retpd=1")
    with Server() as server:
        server.wait_for_changes("files", 100)
        text = fetch(port, "/metrics")[1]
    served = [(name, kind, ", ".join(re.findall(r'(\w+)="', labels)), meaning) for name, meaning, kind, labels
              in re.findall(r"^# HELP (\S+) (.*)\n# TYPE \1 (\w+)\n\1(\S*) ", text, re.MULTILINE)]
    equal(len(served), text.count("# HELP"), "counts of metrics with a sample and of all")
    page = (ROOT / "docs/monitoring.md").read_text()
    equal(re.findall(r"^\| `(weir_\w+)` \| (\w+) \| ?(.*?) \| (.*) \|$", page, re.MULTILINE), served)
    rules = (ROOT / "examples/alerts.yml").read_text()
    equal(set(re.findall(r"weir_\w+", rules + page)) - {row[0] for row in served}, set())
    equal(re.findall(r"^\| `(Weir\w+)`", page, re.MULTILINE), re.findall(r"alert: (\w+)", rules))


@test
def health():
    """/health is 200 while all is well, and otherwise 503 with the reason"""
    port = make_site()
    add("fussy", "--strict")
    weir("mount", CAB)
    try:
        equal(fetch(port, "/health"), (503, "capture is stopped\n"))
        weir("start", CAB, status=None)
        wait_for(lambda: engine("fussy")["state"] == "failed", "the strict engine to fail")
        equal(fetch(port, "/health"), (503, "engine fussy has failed\n"))
        equal(scrape(port)['engine_state{engine="fussy",state="failed"}'], 1)
    finally:
        weir("unmount", CAB)
    weir("remove", CAB, "--engine=fussy")
    with Server() as server:
        equal(fetch(port, "/health"), (200, "ok\n"))
        equal(fetch(port, "/health", "HEAD"), (200, ""))
        server.verb("pause")
        equal(fetch(port, "/health"), (503, "capture is paused\n"))


@test
def where_it_listens():
    """the server listens on the one address that it is given, and without one nowhere"""
    port = make_site()
    address = f"{int.from_bytes(socket.inet_aton(LOOPBACK), sys.byteorder):08X}:{port:04X}"
    for host in (LOOPBACK, "localhost"):
        weir("modify", CAB, f"--metrics={host}:{port}")
        with Server() as server:
            equal(listening(server), [address])
    weir("modify", CAB, "--unset=metrics")
    with Server() as server:
        equal(listening(server), [])


@test
def ipv6():
    """an IPv6 address goes in brackets"""
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        raise Skip("there is no IPv6 loopback") from error
    port = make_site()
    weir("modify", CAB, f"--metrics=[::1]:{port}")
    with Server():
        equal(fetch(port, "/health", host="::1"), (200, "ok\n"))
        assert is_refused(port)


@test
def released_cab():
    """a cab of the first release takes --metrics"""
    shutil.copytree(ROOT / "t/samples/0.1.0", "site", symlinks=True)
    weir("modify", "site/bank.cab", f"--metrics={LOOPBACK}:9464")
    assert f"metrics = '{LOOPBACK}:9464'" in pathlib.Path("site/bank.cab").read_text()
    equal(display("site/bank.cab")["state"], "down")


@test
def bad_addresses():
    """what is not HOST:PORT is refused when it is given, with examples"""
    os.mkdir("logs")
    for text in ("9464", ":9464", "localhost", "localhost:", "localhost:0", "localhost:65536", "::1:9464",
                 "[::1]", "[]:9464", "[::1:9464", "http://localhost:9464", "localhost:9464/metrics",
                 "localhost:-1", "local host:9464", "x" * 300 + ":9464"):
        weir("create", CAB, "--source=IMS1=logs", f"--metrics={text}", status=2).says(
            "--metrics takes HOST:PORT", text, "127.0.0.1:9464")
    assert not os.path.exists(CAB)


@test
def port_in_use():
    """a port that is taken stops the server before it delivers anything, and is named"""
    port = make_site()
    with socket.create_server((LOOPBACK, port)):
        weir("mount", CAB, status=1).says(f"{LOOPBACK}:{port}", "already in use", "weir modify --metrics")
    equal((display()["state"], delivered("files")), ("down", b""))


@test
def standby():
    """a standby takes the port over, after a switch and after kill -9"""
    port = make_site()
    with Server() as first, Server("--standby") as second:
        first.wait_for(lambda: scrape(port)["standbys"] == 1, "the standby")
        equal(listening(second), [])
        with socket.create_connection((LOOPBACK, port)):
            first.verb("switch")
            equal(fetch(port, "/health"), (200, "ok\n"))
        first.wait()
        with Server("--standby") as third:
            second.wait_for(lambda: scrape(port)["standbys"] == 1, "the next standby")
            assert second.kill()
            third.wait_for(lambda: display()["state"] == "started", "the takeover")
            third.wait_for(lambda: scrape(port)['engine_changes_total{engine="files"}'] == 100, "all")
    assert is_refused(port)


@test
def poor_clients():
    """clients that stall or talk rubbish hold up neither scrapes, delivery, verbs nor the end"""
    port = free_port()
    create(f"--metrics={LOOPBACK}:{port}")
    add("files")
    requests = (b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 50, bytes(range(256)),
                b"GET /" + b"a" * 40000, b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n")
    with Server() as server, contextlib.ExitStack() as clients:
        def connect(request):
            client = clients.enter_context(socket.create_connection((LOOPBACK, port)))
            with contextlib.suppress(ConnectionError):
                client.sendall(request)

        for request in requests:
            connect(request)
        equal(fetch(port, "/health"), (200, "ok\n"))
        equal([fetch(port, "/")[0], fetch(port, "/bank.cab")[0], fetch(port, "/metrics", "PUT")[0]],
              [404, 404, 405])
        for _ in range(100):
            connect(b"GET")
        simulate("--changes=100", "--to=logs/")
        server.wait_for_changes("files", 100)
        server.verb("unmount")
        assert is_refused(port), "the next server could not have the port"
        server.wait()


@test
def systemd_unit():
    """the unit's sandbox leaves the server its network"""
    unit = (ROOT / "server/weir@.service").read_text()
    assert {"AF_INET", "AF_INET6"} <= set(re.search("^RestrictAddressFamilies=(.*)", unit, re.M)[1].split())
    equal(re.findall("^(?:PrivateNetwork|IPAddressDeny|SocketBindDeny)=.*", unit, re.M), [])


main()
