#!/usr/bin/python3
"""Reloading one database of an engine that has begun. Two databases share the units of the logs."""

import collections
import os
import pathlib
import random
import re
import shlex
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import containers
import model
from imslog import ERROR_LOG, Log, ebcdic, frame, insert, iso, unload
from kafka import Cluster
from server import (CAB, Server, add, converted, create, delivered, display, engine, kill_until,
                    killed_at, run_until_idle, source)
from simulation import BANK, simulate
from weirtest import SEED, equal, main, parse_lines, test, weir, write

NOTES_DBD = """\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=16
         FIELD NAME=(ID,SEQ,U),START=1,BYTES=8,TYPE=C
         FIELD NAME=TEXT,START=9,BYTES=8,TYPE=C
         DBDGEN
"""
BOTH = [*BANK, "--dbd=notes.dbd"]
SEGMENTS = {"BANKDB": ["POSTING", "CARD", "ACCOUNT", "CUSTOMER"], "NOTES": ["NOTE"]}
KEYS = {"CUSTOMER": "cust_id", "ACCOUNT": "acct_number", "CARD": "card_number",
        "POSTING": "post_id", "NOTE": "id"}


class Site:
    """A cab, and logs that have not arrived yet, with unloads early, late and at the end."""

    def __init__(self, *flags, changes=1200, members=1):
        write("notes.dbd", NOTES_DBD)
        self.times = simulate(
            "--to=aside/", "--file-size=24K", "--other=10", f"--changes={changes}", f"--seed={SEED}",
            f"--members={members}", f"--snapshot={changes // 4}=early",
            f"--snapshot={changes * 3 // 4}=late", f"--snapshot={changes}=end", *flags,
            described=BOTH).snapshot_times
        self.aside = model.members("aside") if members > 1 else {"IMS1": "aside"}
        create(sources={name: f"logs/{name}" for name in self.aside})

    def arrive(self, share=1):
        for name, folder in self.aside.items():
            files = model.files(folder)
            for path in files[:round(len(files) * share)]:
                if not pathlib.Path(f"logs/{name}", path.name).exists():
                    shutil.copy(path, f"logs/{name}")

    def finish(self):
        """Lets the merge release the last units."""
        self.arrive()
        with Server() as server:
            for name in self.aside:
                server.verb("stop", f"--source={name}")
        run_until_idle()

    def reload(self, snapshot, *databases, name="files", **how):
        loads = [f"--load={snapshot}/{database}.unload" for database in databases or ["BANKDB"]]
        return weir("modify", CAB, f"--engine={name}", *loads, f"--from={self.times[snapshot]}", **how)

    def logged(self, *flags):
        return parse_lines(converted(*flags, sources=self.aside, described=BOTH))


def begun(*flags, **how):
    """With an engine that has delivered half of the logs."""
    site = Site(*flags, **how)
    add("files", described=BOTH)
    site.arrive(0.5)
    run_until_idle()
    return site


def output(name="files"):
    changes = parse_lines(delivered(name))
    positions = [change["position"] for change in changes]
    equal(positions, sorted(set(positions)), "positions")
    return changes


def rows_of(path):
    return weir("convert", *BOTH, path).changes


def consume(changes, strict=True):
    """A consumer's tables. A strict one fails on a change that does not follow from the others."""
    tables = collections.defaultdict(dict)
    for change in changes:
        table = tables[change["object_name"]]
        if change["change_op"] == "T":
            table.clear()
            continue
        image = change.get("after_image") or change["before_image"]
        key = (str(change.get("parent_key")), image[KEYS[change["object_name"]]])
        assert not strict or table.get(key) == change.get("before_image"), change
        table[key] = change.get("after_image")
        if table[key] is None:
            del table[key]
    return {name: table for name, table in tables.items() if table}


def final_rows():
    return consume(rows_of("end/BANKDB.unload") + rows_of("end/NOTES.unload"))


def unplaced(changes):
    return [{**change, "position": None} for change in changes]


def truncations(database):
    return [{"database": database, "object_name": name, "change_op": "T", "timestamp": None,
             "uow": None, "seq": seq, "position": None}
            for seq, name in enumerate(SEGMENTS[database], 1)]


def states(name="files"):
    return {reload["database"]: reload["state"] for reload in engine(name)["reloads"]}


def kill_during_reload(name="files"):
    weir("modify", CAB, f"--engine={name}", "--max-rate=30")  # A few rows to a checkpoint.
    before = engine(name)["changes"]
    kill_until(lambda: engine(name)["changes"] >= before + 5, name, checkpoints=5)
    assert "rows" in states(name).values(), states(name)
    weir("modify", CAB, f"--engine={name}", "--unset=max-rate")


@test
def from_before_the_position():
    """truncations, rows and the changes since come between two units, which keep their positions"""
    site = begun()
    before = output()
    assert source()["releasable"]
    site.reload("early")
    equal((states(), source()["releasable"]), ({"BANKDB": "waiting"}, []))
    site.arrive()
    weir("modify", CAB, "--engine=files", "--max-rate=1")
    with Server() as server:
        server.wait_for(lambda: engine("files")["feed"] == "reload", "the reload to show")
        server.kill()
    kill_during_reload()
    equal((states(), source()["releasable"]), ({"BANKDB": "rows"}, []))
    assert f"reload of BANKDB from {site.times['early']}: rows".encode() in weir("display", CAB).out
    run_until_idle()
    equal(states(), {"BANKDB": "done"})
    assert source()["releasable"]

    logged, found = site.logged(), output()
    again = [c for c in site.logged(f"--from={site.times['early']}")
             if c["database"] == "BANKDB" and c["position"] <= before[-1]["position"]]
    inserted = truncations("BANKDB") + unplaced(rows_of("early/BANKDB.unload") + again)
    end = len(before) + len(inserted)
    assert again
    equal(unplaced(found[len(before):end]), inserted)
    equal(found[:len(before)] + found[end:], logged)
    equal(found[len(before)]["position"], before[-1]["position"][:-9] + ".00000001-00000001")
    equal(consume(found), final_rows())


@test
def from_after_the_position():
    """the changes that the unload already shows are not delivered, also after a restart"""
    site = begun()
    before = output()
    site.reload("late")
    run_until_idle()
    equal(states(), {"BANKDB": "done"})
    site.arrive()
    run_until_idle()
    since = site.logged(f"--from={site.times['late']}")[0]["position"]
    rest = [c for c in site.logged()[len(before):]
            if c["database"] == "NOTES" or c["position"] >= since]
    equal(unplaced(output()[len(before):]),
          truncations("BANKDB") + unplaced(rows_of("late/BANKDB.unload") + rest))
    equal(consume(output()), final_rows())


@test
def again_and_again():
    """two databases at once, one of them twice, and one that takes the place of a broken one"""
    site = begun("--clock=ties", members=2)
    site.reload("early", "NOTES", "BANKDB")
    run_until_idle()
    whole = pathlib.Path("late/BANKDB.unload").read_bytes()
    write("late/BANKDB.unload", whole[:len(whole) // 2])
    site.reload("late")
    run_until_idle(status=1).says("late/BANKDB.unload")
    equal((states(), engine("files")["state"]), ({"NOTES": "done", "BANKDB": "rows"}, "failed"))
    site.reload("early")
    site.arrive(0.7)
    run_until_idle()
    site.reload("end", "NOTES")
    site.finish()
    equal([c["object_name"] for c in output() if c["change_op"] == "T" and c["seq"] == 1],
          ["NOTE", "POSTING", "POSTING", "POSTING", "NOTE"])
    equal(consume(output()), final_rows())


@test
def killed_at_random():
    """however often it is killed, the output is that of an undisturbed run"""
    rng = random.Random(SEED)
    site = Site("--unit-size=1-30", "--clock=ties", changes=4000, members=2)
    add("files", "--change-size=80K", described=BOTH)
    site.arrive(0.8)
    run_until_idle()
    site.reload("early", "BANKDB", "NOTES")
    site.arrive()
    shutil.copytree(".", "calm", ignore=shutil.ignore_patterns("control", "calm"))
    run_until_idle(cab=f"calm/{CAB}")
    kill_during_reload()
    met = [states()]
    while met[-1]["NOTES"] != "done":
        # Each receiver takes two of either call, so no run gets through a whole phase.
        killed_at(rng.choice(["fdatasync", "pwrite64"]), rng.randint(5, 9))
        met.append(states())
        assert len(met) < 500, "it makes no headway"
    assert {"rows", "changes"} <= {each["BANKDB"] for each in met}, met
    run_until_idle()
    equal(output(), output("calm/files"))
    site.finish()
    equal(consume(output()), final_rows())


@test
def units_larger_than_a_block():
    """asked for while the engine is inside a unit, it waits for the end of that"""
    site = Site("--unit-size=6000", "--regions=1", "--aborts=0", "--file-size=1M", changes=24000)
    weir("modify", CAB, "--size=256K")
    add("files", described=BOTH)
    site.arrive(0.6)
    run_until_idle()
    site.arrive()
    kill_until(lambda: engine("files")["changes"] > 12000, "files")
    assert engine("files")["changes"] < 18000
    site.reload("early")
    model.files("logs/IMS1")[1].unlink()  # Holds the reload where it turns to the changes.
    with Server() as server:
        server.wait_for(lambda: states()["BANKDB"] == "changes", "the changes of the reload")
        server.kill()
    site.arrive()
    before = engine("files")["changes"]
    kill_until(lambda: engine("files")["changes"] > before, "files")
    run_until_idle()
    found = output()
    equal([c["change_op"] for c in found].index("T") % 6000, 0)
    equal(consume(found), final_rows())


def recover_by_skip_and_reload(site):
    add("files", described=BOTH)
    site.arrive()
    stop = run_until_idle(status=1).err
    weir(*shlex.split(re.search(r"weir (skip .*)", stop)[1]), "--why=lost", "--confirm")
    add("unmended", described=BOTH)
    site.reload("late", "BANKDB", "NOTES")
    kill_during_reload()
    run_until_idle()
    assert consume(output("unmended"), strict=False) != final_rows()
    equal(consume(output()), final_rows())
    totals = display()["totals"]
    its = totals["engines"]["files"]
    equal(its["delivered"], len(output()))
    equal(totals["committed"] + its["loaded"], its["delivered"] + its["filtered"])


@test
def after_an_error_log_unit():
    """skip and a reload bring a consumer to the simulator's rows after an ERROR_LOG unit"""
    site = Site("--aborts=0", "--savepoints=0", "--mix=9:1:0")
    files = model.files("aside")
    path = files[len(files) // 2]
    records = list(model.records(path))
    at = next(i for i, record in enumerate(records) if record[4:6] == b"\x99\x04")
    records[at] = records[at][:32] + bytes([records[at][32] | ERROR_LOG]) + records[at][33:]
    write(path, b"".join(records))
    recover_by_skip_and_reload(site)


@test
def after_a_lost_log():
    """and after a lost log"""
    site = Site()
    files = model.files("aside")
    files[len(files) // 2].unlink()
    recover_by_skip_and_reload(site)


@test
def avro():
    """Avro files get the same records as JSON"""
    site = Site()
    add("files", described=BOTH)
    add("avro", "--format=avro", described=BOTH)
    site.arrive(0.5)
    run_until_idle()
    for name in ("files", "avro"):
        site.reload("early", name=name)
    kill_during_reload("avro")
    site.arrive()
    run_until_idle()
    containers.same_values(containers.read_folder("avro"), output())


@test
def kafka():
    """it follows what Kafka has beyond the checkpoint, and each partition is told to truncate"""
    site = Site()
    with Cluster() as cluster:
        topic = cluster.topic(partitions=3)
        add("bus", f"--to=kafka:///{topic}", described=BOTH)
        site.arrive(0.3)
        run_until_idle()
        shutil.copytree(f"{CAB}.state/engines", "older")
        site.arrive(0.6)
        run_until_idle()
        shutil.copytree("older", f"{CAB}.state/engines", dirs_exist_ok=True)
        site.reload("early", name="bus")
        weir("modify", CAB, "--engine=bus", "--max-rate=300")
        with Server() as server:
            server.wait_for(lambda: "." in (engine("bus")["position"] or ""), "the reload")
            server.kill()
        weir("modify", CAB, "--engine=bus", "--unset=max-rate")
        site.arrive()
        run_until_idle()
        messages = cluster.read(topic)

    tables = collections.defaultdict(dict)
    for partition in range(3):
        its = [m for m in messages if m.partition == partition]
        equal([m.position for m in its], sorted({m.position for m in its}), "positions")
        equal([m.key for m in its if m.change["change_op"] == "T"],
              [b'{"truncate":"BANKDB.%s"}' % name.encode() for name in SEGMENTS["BANKDB"]])
        for name, table in consume(m.change for m in its).items():
            tables[name].update(table)
    equal(tables, final_rows())


# ---- By hand ----

def note(text):
    return insert("NOTES", "NOTE", ebcdic(text, 16), key=ebcdic(text, 8))


def arrive(log, name):
    write(f"logs/{name}", frame(log.take()))


def reload_notes(log, *texts, name="files", **how):
    write("notes.unload", frame(unload([("NOTE", 1)], [("NOTE", ebcdic(t, 16)) for t in texts])))
    return weir("modify", CAB, f"--engine={name}", "--load=notes.unload",
                f"--from={iso(log.clock)}", **how)


def notes_site(*flags):
    create()
    add("files", *flags, described=[f"--dbd={write('notes.dbd', NOTES_DBD)}"])
    log = Log()
    log.cold_start()
    log.commit(note("one"))
    arrive(log, "a")
    run_until_idle()
    return log


@test
def empty_database_in_debezium():
    """an unload with no rows still truncates; Debezium gets its own truncate and read events"""
    log = notes_site("--format=debezium")
    reload_notes(log)
    run_until_idle()
    log.commit(note("two"))
    reload_notes(log, "two")
    arrive(log, "b")
    run_until_idle()
    events = parse_lines(delivered("files"))
    equal([(e["op"], e["before"], e["after"] and e["after"]["id"]) for e in events],
          [("c", None, "one"), ("t", None, None), ("t", None, None), ("r", None, "two")])
    equal(events[-1]["source"]["ts_us"], (log.clock >> 12) - 2208988800 * 10**6)


@test
def script_with_conditions():
    """a truncation reaches each target that a row could, whatever the conditions"""
    write("notes.dbd", NOTES_DBD)
    stores = "".join(f"DATASTORE '{name}/' OF JSON AS {name} DESCRIBED BY GROUP G;\n"
                     for name in ("LOW", "HIGH", "NONE"))
    write("notes.sqd", "BEGIN GROUP G; DESCRIPTION IMSDBD notes.dbd AS NOTES; END GROUP;\n"
          f"DATASTORE cdc:///bank OF IMSCDC AS FEED DESCRIBED BY GROUP G ACCEPT ALL;\n{stores}"
          "PROCESS INTO LOW, HIGH, NONE SELECT {\n"
          "IF NOTE.ID < 'p' { REPLICATE(LOW) } ELSE { REPLICATE(HIGH) }\n} FROM FEED;\n")
    create()
    weir("add", CAB, "--engine=files", "--script=notes.sqd")
    log = Log()
    log.cold_start()
    log.commit(note("one"))
    arrive(log, "a")
    run_until_idle()
    reload_notes(log, "two")
    run_until_idle()
    equal([[c["change_op"] for c in parse_lines(delivered(name))]
           for name in ("LOW", "HIGH", "NONE")],
          [["I", "T"], ["T", "I"], []])


@test
def script_with_routes():
    """a truncation reaches each topic that SETURL could send a row to"""
    write("notes.dbd", NOTES_DBD)
    with Cluster() as cluster:
        low, high = (cluster.topic(name, partitions=2) for name in ("low", "high"))
        write("notes.sqd", "BEGIN GROUP G; DESCRIPTION IMSDBD notes.dbd AS NOTES; END GROUP;\n"
              "DATASTORE cdc:///bank OF IMSCDC AS FEED DESCRIBED BY GROUP G ACCEPT ALL;\n"
              f"DATASTORE kafka:///{low} OF JSON AS OUT DESCRIBED BY GROUP G;\nPROCESS INTO OUT SELECT {{\n"
              f"IF NOTE.ID >= 'p' {{ SETURL(OUT, 'kafka:///{high}') }}\n"
              f"ELSE {{ SETURL(OUT, 'kafka:///{low}') }} REPLICATE(OUT)\n}} FROM FEED;\n")
        create()
        weir("add", CAB, "--engine=bus", "--script=notes.sqd")
        log = Log()
        log.cold_start()
        log.commit(note("one"))
        arrive(log, "a")
        run_until_idle()
        reload_notes(log, "two", name="bus")
        run_until_idle()
        equal([[m.change["change_op"] for m in sorted(cluster.read(topic), key=lambda m: m.position)]
               for topic in (low, high)], [["I", "T", "T"], ["T", "T", "I"]])


@test
def with_a_new_layout():
    """rows get the descriptions of their time, and an unload from before a change is refused"""
    log = notes_site()
    early = iso(log.clock)
    log.commit(note("two"))
    write("new.dbd", NOTES_DBD.replace("NAME=TEXT", "NAME=BODY"))
    weir("modify", CAB, "--engine=files", "--dbd=new.dbd", f"--effective={iso(log.clock)}")
    reload_notes(log, "one", "two")
    run_until_idle()
    equal(states(), {"NOTES": "waiting"})
    log.commit(note("three"))
    arrive(log, "b")
    run_until_idle()
    equal([(c["change_op"], *c.get("after_image", {}).items()) for c in output()],
          [("I", ("id", "one"), ("text", "")), ("T",),
           *(("I", ("id", text), ("body", "")) for text in ("one", "two", "three"))])
    weir("modify", CAB, "--engine=files", "--load=notes.unload", f"--from={early}",
         status=1).says("NOTES cannot be reloaded", "other descriptions")


@test
def refusals():
    """what cannot be reloaded is refused at once, and the engine's own --from stays"""
    log = notes_site("--from=" + iso(Log().clock))
    write("other.unload", frame(unload([("THING", 1)], [])))
    write("notes.unload", frame(unload([("NOTE", 1)], [])))
    cab = pathlib.Path(CAB).read_text()
    modify, now = ["modify", CAB, "--engine=files"], f"--from={iso(log.clock)}"
    weir(*modify, "--load=notes.unload", status=2).says("--load needs --from")
    weir(*modify, "--load=notes.unload", "--from=noon", status=2).says("noon")
    weir(*modify, "--load=notes.unload", "--load=./notes.unload", now, status=2).says("twice")
    weir(*modify, "--load=missing", now, status=1).says("missing")
    weir(*modify, "--load=logs", now, status=1).says("must be a file")
    weir(*modify, "--load=logs/a", now, status=1).says("not an unload")
    weir(*modify, "--load=other.unload", now, status=1).says("THING")
    weir(*modify, "--load=notes.unload", "--from=2001-01-01T00:00:00Z",
         status=1).says("NOTES cannot be reloaded", "IMS1")
    weir(*modify, "--unset=reload", status=2)
    equal(pathlib.Path(CAB).read_text(), cab)
    reload_notes(log)
    equal([line for line in pathlib.Path(CAB).read_text().splitlines() if "reload =" not in line],
          cab.splitlines())


main()
