#!/usr/bin/python3
"""A sample of each fault sweep through the I/O seam; `make torture` runs them whole."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import sweeps
from disk import POWER_CUTS
from torture import Site
from torture_exits import ExitSite
from torture_group import GroupSite
from torture_kafka import KafkaSite
from torture_late import LateSite
from torture_spool import SPOOL_SWEEPS, SpoolSite
from weirtest import SANITIZED, main, test

THINNING = 3 if SANITIZED else 1
STRIDES = {sweeps.kills: 29, sweeps.power_cuts: 17, sweeps.crashed_recoveries: 59,
           sweeps.failing_calls: 97, sweeps.harmless_faults: 97, sweeps.failing_allocations: 149,
           sweeps.failed_syncs: 41, sweeps.random_schedules: 80}
SYNCS = {"attached receivers": r".*\.open", "the receivers' folders": r"out/\w+",
         "checkpoints": r".*/checkpoint\.\d", "rewritten checkpoints": r".*/checkpoint\.\d\.weir\.new",
         "the checkpoints' folders": r".*/engines/[^/]+", "new folders": r"out|.*/engines",
         "the cab": r"bank\.cab\.weir\.new"}


def sampled(sweep):
    def story():
        assert sweep(SITE, STRIDES[sweep] * THINNING) > 0, "no fault fired"

    story.__name__, story.__doc__ = sweep.__name__, f"nothing is lost or doubled by {sweep.__doc__}"
    return story


for each in sweeps.SWEEPS:
    test(sampled(each))


def endure(site, schedules):
    fired = [site.endure(schedule) for schedule in schedules]
    assert fired and all(fired), fired


@test
def verify_after_crashes():
    """weir verify takes nothing that a kill or a power cut leaves for a fault"""
    schedules = (f"kill:{n} {then} verify" for n in sweeps.points(SITE) for then in ("take", *POWER_CUTS))
    endure(SITE, sweeps.sample(schedules, 37 * THINNING))


def after(site, kind, pattern=".*"):
    """The kills that come just after such events."""
    return [f"kill:{i + 1}" for i, event in enumerate(site.undisturbed.events[:-1])
            if event.kind == kind and re.fullmatch(pattern, event.path or "")]


@test
def story_covers():
    """the run that is swept has a load, spill, offload, retention, and changes of layout and of
    JSON and Avro receivers"""
    disk = SITE.new_disk()
    disk.apply(SITE.undisturbed.events)
    figures = SITE.display(disk)
    assert figures["sources"][0]["spilled_bytes"] > 0
    assert figures["engines"][0]["changes"] > figures["engines"][1]["changes"]
    assert after(SITE, "write", r".*\.offload")
    assert after(SITE, "rename", r".*2\.jsonl") and after(SITE, "rename", r".*2\.avro")
    assert after(SITE, "rename", r".*2\.rcv") and SITE.expected_replay
    assert len(SITE.expected["out/avro/avro.CARD"]) == 2 and SITE.release(disk) > 0


@test
def long_file():
    """a file long enough for queued writes survives short and failed ones, and power cuts"""
    with Site("file") as site:
        assert len(site.expected["all.jsonl"][0].data) > 2 << 20
        endure(site, ["short:write:1+", "EINTR:write:1+", "ENOSPC:write:9+ garble",
                      "short:complete:1", "ECANCELED:complete:1", "EIO:complete:1 garble",
                      *(f"{kill} garble" for kill in after(site, "write", "all.jsonl")[-3:])])


@test
def group():
    """two members, a skipped log, reloads, and the deletion of receivers and logs survive a sample
    of each sweep"""
    with GroupSite("group") as site:
        disk = site.new_disk()
        disk.apply(site.undisturbed.events)
        assert after(site, "unlink", r"out/late/.*\.jsonl") and site.release(disk) > 2
        for sweep, stride in STRIDES.items():
            assert sweep(site, 4 * stride * THINNING) > 0, sweep


@test
def late_logs():
    """late and growing batch logs are delivered once, and counted once, through crashes"""
    with LateSite("late") as site:
        stores = after(site, "rename", r".*\.jobs")
        endure(site, [f"{after(site, 'rename', r'.*late')[0]} garble", f"{stores[0]} grow",
                      f"{stores[-1]} drop grow", "EIO:rename:2"])


@test
def exits():
    """each receiver is passed by its pre-change exit and given to its post-change exit, through
    crashes"""
    with ExitSite("exits") as site:
        renamed = after(site, "rename", r"out/mover/.*")[0]
        endure(site, [renamed, f"{renamed} drop", *sweeps.sample(after(site, "exit"), 17)])


@test
def kafka():
    """Kafka gets each change once when the server is killed, or fails, at a checkpoint"""
    with KafkaSite("kafka") as site:
        endure(site, ["KILL:write:2 garble", "ENOSPC:write:3"])


@test
def spool():
    """the exit's spool keeps what a commit acknowledged, and nothing that one refused"""
    for story in ("spool", "small-spool"):
        with SpoolSite(story) as site:
            assert sum(sweep(site, 31 * THINNING) for sweep in SPOOL_SWEEPS) > 0, story
            endure(site, ["commit commit EIO:sync:1", "kill:2 EIO:sync:1", "commit kill:2 garble"])


@test
def folder_left_unsynced():
    """a folder that a killed run made is synced by the next, before anything relies on it"""
    endure(SITE, after(SITE, "mkdir"))


@test
def checkpoint_during_recovery():
    """a power cut in a recovery cannot tear the checkpoint that receivers were detached on"""
    first = after(SITE, "rename", "out/.*")[2]
    endure(SITE, [f"{first} kill:{second} garble" for second in range(1, 30, THINNING)])


@test
def shown_is_durable():
    """display never shows a checkpoint that a power cut could take back"""
    endure(SITE, [f"{kill} look drop look" for kill in after(SITE, "write", ".*point.*")[2:6]])


def is_caught(sabotage, schedules):
    SITE.set_sabotage(sabotage)
    try:
        for schedule in schedules:
            SITE.endure(schedule)
    except AssertionError:
        return True
    finally:
        SITE.set_sabotage(None)
    return False


def without_syncs(pattern):
    return lambda events: [event._replace(kind="fault") if event.kind == "sync" and
                           re.fullmatch(pattern, event.path) else event for event in events]


def checkpoint_first(events):
    """Moves each sync of a JSON receiver to just after that of its checkpoint."""
    moved, held = [], []
    for event in events:
        is_sync = event.kind == "sync"
        (held if is_sync and event.path.endswith(".jsonl.open") else moved).append(event)
        if is_sync and re.search(r"json\.\w+/checkpoint", event.path):
            moved, held = moved + held, []
    return moved + held


@test
def missing_syncs():
    """the sweeps would notice if any one kind of sync were left out"""
    kills = after(SITE, "rename", "out/.*")
    schedules = [f"{kill} drop" for kill in kills[1:4]]
    schedules += [f"{kills[2]} kill:{second} drop" for second in range(6, 60, 2)]
    endure(SITE, schedules[::4])
    # Engines recover side by side, so the one moment that shows a loss moves from run to run.
    schedules += [f"{kill} kill:{second} drop" for kill in kills[2:8] for second in range(3, 60)]
    for kind, pattern in SYNCS.items():
        assert is_caught(without_syncs(pattern), schedules), f"nothing misses {kind}"


@test
def early_checkpoint():
    """the sweeps would notice a checkpoint that was made before its receiver was synced"""
    syncs = [i for i, event in enumerate(checkpoint_first(SITE.undisturbed.events))
             if event.kind == "sync" and event.path.endswith(".jsonl.open")]
    assert is_caught(checkpoint_first, [f"kill:{i} drop" for i in syncs])


with Site() as SITE:
    for _ in range(20):  # Threads interleave anew in each run, and in a few nothing is offloaded.
        if after(SITE, "write", r".*\.offload"):
            break
        SITE.runs.clear()
        SITE.begin()
    main()
