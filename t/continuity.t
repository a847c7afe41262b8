#!/usr/bin/python3
"""What an operator changes between two runs makes no engine lose or repeat a change."""

import os
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from custdb import SEGMENTS, customer, described, ids, new
from imslog import SECOND, Log, at, frame, iso, unload
from server import CAB, Server, add, create, delivered, edit_by_hand, engine, run_until_idle
from weirtest import equal, main, parse_lines, test, weir, write


def commits(log, *seconds):
    """A customer at each second, who has that number. The log goes on a little after the last."""
    for second in seconds:
        log.clock = at(second)
        log.commit(new(second))
    log.clock += 5 * SECOND
    log.filler()
    return frame(log.take())


def customers(name="out"):
    return ids(parse_lines(delivered(name)))


def modify(*flags, status=0):
    return weir("modify", CAB, "--engine=out", *flags, status=status)


def refused_by_hand(old, new, phrase):
    edit_by_hand(old, new)
    run_until_idle(status=1).says(phrase, "by hand", "accepted.cab")
    shutil.copy(f"{CAB}.state/accepted.cab", CAB)


def run_without(name):
    """The engine fails as it starts, since a file has the name of its folder."""
    os.rename(name, "aside")
    write(name, "")
    run_until_idle(status=1)
    os.remove(name)
    os.rename("aside", name)


def two_engines(*flags, **how):
    create(*flags, **how)
    for name in "out", "ahead":
        add(name, described=described())


@test
def source_is_removed():
    """a source cannot be removed from under an engine that is behind"""
    two_engines(sources={"IMS1": "logs", "IMS2": "logs2"})
    one, two = Log("IMS1"), Log("IMS2")
    write("logs/a", commits(one, 1))
    write("logs2/a", commits(two, 2))
    run_until_idle()
    write("logs/b", commits(one, 11))
    write("logs2/b", commits(two, 12))
    run_without("out")
    weir("remove", CAB, "--source=IMS2", status=1).says("engine out is behind", "IMS2", "--until-idle")
    refused_by_hand("source 'IMS2' {\n    path = 'logs2'\n}", "", "engine out is behind")
    run_until_idle()
    weir("remove", CAB, "--source=IMS2")
    equal(customers(), [1, 2, 11, 12])


@test
def source_is_renamed():
    """a source under another name is not taken for a late log, which could be accepted and doubled"""
    create()
    add("out", described=described())
    log = Log()
    write("logs/a", commits(log, 1, 2))
    run_until_idle()
    write("logs/b", commits(log, 11))
    weir("modify", CAB, "--source=PROD=logs", "--accept-late")
    weir("remove", CAB, "--source=IMS1")
    run_until_idle(status=1).says("was read as source IMS1", "former name")
    weir("modify", CAB, "--source=IMS1=logs")
    weir("remove", CAB, "--source=PROD")
    run_until_idle()
    equal(customers(), [1, 2, 11])


@test
def engine_is_renamed():
    """an engine under another name or id, which has no checkpoint, does not deliver everything again"""
    create()
    add("out", described=described())
    write("logs/a", commits(Log(), 1, 2))
    run_until_idle()
    refused_by_hand("'out' {", "'other' {", "engine out has been given another name or id")
    refused_by_hand("id = '", "id = '0", "engine out has been given another name or id")
    run_until_idle()
    equal(customers(), [1, 2])


@test
def source_becomes_batch():
    """--batch, which would read its logs again, is refused for a source that has given changes"""
    create()
    add("out", described=described())
    log = Log()
    write("logs/a", commits(log, 1))
    write("logs/b", commits(log, 11))
    run_until_idle()
    os.remove("logs/a")
    weir("modify", CAB, "--batch", status=1).says("source IMS1", "--source=JOBS=FOLDER")
    refused_by_hand("path =", "batch = 'yes'\npath =", "--source=JOBS=FOLDER")
    run_until_idle()
    equal(customers(), [1, 11])


@test
def batch_is_put_right():
    """it can be given to a source of jobs that lacked it, or from which it was taken by mistake"""
    create()
    add("out", described=described())
    job = Log("JOB")
    job.filler()
    job.unit().call(new(1))
    job.checkpoint()
    job.unit().end_job()
    write("logs/a", job.bytes())
    run_until_idle(status=1).says("--batch")
    for _ in range(2):
        weir("modify", CAB, "--batch")
        run_until_idle()
        weir("modify", CAB, "--unset=batch")
    equal(customers(), [1])


@test
def stopped_source_is_added_again():
    """a source that is added is in the merge, though one of its name had been stopped"""
    create(sources={"IMS1": "logs", "IMS2": "logs2"})
    add("out", described=described())
    with Server() as server:
        server.verb("stop", "--source=IMS2")
    weir("remove", CAB, "--source=IMS2")
    weir("modify", CAB, "--source=IMS2=logs2")
    write("logs/a", commits(Log("IMS1"), 2))
    run_until_idle()
    write("logs2/a", commits(Log("IMS2"), 1))
    run_until_idle()
    equal(customers(), [1, 2])


@test
def retention_is_turned_off():
    """retention cannot be turned off while it alone has what an engine needs"""
    two_engines("--retpd=7")
    log = Log()
    write("logs/a", commits(log, 1))
    run_until_idle()
    write("logs/b", commits(log, 11))
    write("logs/c", commits(log, 21))
    run_without("out")
    os.remove("logs/a")
    os.remove("logs/b")
    weir("modify", CAB, "--unset=retpd", status=1).says("engine out is behind", "--until-idle")
    run_until_idle()
    weir("modify", CAB, "--unset=retpd")
    run_until_idle()
    equal(customers(), [1, 11, 21])


def unloaded(name, *numbers, whole=True):
    records = unload(SEGMENTS, [("CUSTOMER", customer(n)) for n in numbers])
    return f"--load={write(name, frame(records if whole else records[:-1]))}"


def load_is_cut():
    """Leaves an engine with the first rows of its initial load."""
    create()
    write("logs/a", commits(Log(), 0, 20, 40))
    add("out", unloaded("one", 1, 2, 3, whole=False), unloaded("two", 4), f"--from={iso(at(10))}",
        described=described())
    run_until_idle(status=1).says("the unload is cut")
    equal(customers(), [1, 2])


@test
def load_is_changed_halfway():
    """an initial load that has begun is finished from the same unloads and time, wherever they lie"""
    load_is_cut()
    for flags in ([f"--from={iso(at(9))}"], [f"--from={iso(at(11))}"], ["--clock-offset=+01:00"],
                  ["--load=two", "--load=one"], ["--load=two"]):
        modify(*flags, status=1).says("part of its initial load", "--unset=load")
    refused_by_hand(iso(at(10)), iso(at(11)), "part of its initial load")
    os.mkdir("again")
    modify(unloaded("again/one", 1, 2, 3), "--load=two")
    run_until_idle()
    equal(customers(), [1, 2, 3, 4, 20, 40])


@test
def unload_is_overwritten():
    """another unload under the same name is not taken up in the middle, which would leave rows out"""
    load_is_cut()
    for numbers in (2, 3, 5), (1,):
        unloaded("one", *numbers)
        run_until_idle(status=1).says("not the one whose rows were delivered")
    unloaded("one", 1, 2, 3)
    run_until_idle()
    equal(customers(), [1, 2, 3, 4, 20, 40])


@test
def load_is_given_up():
    """or else it is given up, and a reload empties the consumer's tables first"""
    load_is_cut()
    modify("--unset=load")
    run_until_idle()
    modify(unloaded("newer", 2, 20), f"--from={iso(at(30))}")
    run_until_idle()
    changes = parse_lines(delivered("out"))
    last_truncation = max(n for n, change in enumerate(changes) if change["change_op"] == "T")
    equal(ids(changes[last_truncation + 1:]), [2, 20, 40])


@test
def reload_is_disturbed():
    """a reload that has begun is not upset by another clock offset, another unload or an older cab"""
    create()
    add("out", described=described())
    write("logs/a", commits(Log(), 0, 20))
    run_until_idle()
    shutil.copy(CAB, "backup")
    modify(unloaded("rows", 0, 1, 2, whole=False), f"--from={iso(at(10))}")
    run_until_idle(status=1).says("the unload is cut")
    modify("--leap-seconds=5", status=1).says("middle of a reload")
    for numbers in (1, 2, 3), (0,):
        unloaded("rows", *numbers)
        run_until_idle(status=1).says("not the one whose rows were delivered")
    shutil.copy("backup", CAB)
    run_until_idle(status=1).says("older than the state", "reload")
    modify(unloaded("rows", 0, 1, 2), f"--from={iso(at(10))}")
    run_until_idle()
    equal(ids(parse_lines(delivered("out"))[-4:]), [0, 1, 2, 20])


@test
def cab_lacks_a_version():
    """a cab from before a version is refused, and does not read new records by the old layout"""
    create()
    add("out", described=described())
    shutil.copy(CAB, "backup")
    modify(f"--effective={iso(at(10))}", "--ccsid=37")
    log = Log()
    write("logs/a", commits(log, 1, 11))
    run_until_idle()
    write("logs/b", commits(log, 21))
    shutil.copy(CAB, "newest")
    shutil.copy("backup", CAB)
    run_until_idle(status=1).says("older than the state", "engine out")
    equal(engine("out")["changes"], 2)
    shutil.copy("newest", CAB)
    run_until_idle()
    equal(customers(), [1, 11, 21])


main()
