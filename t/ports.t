#!/usr/bin/python3
"""A build for another architecture gives this machine's bytes, and can take over its sites.

`./bootstrap cross` runs this, and names this machine's build in WEIR_NATIVE.
"""

import contextlib
import os
import pathlib
import random
import shutil
import sys
import unittest.mock

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import server
import spooling
import weirtest
from extracts import copybook, extract, script
from kafka import Cluster
from random_layouts import Layout
from server import CAB, Server, add, converted, create, delivered, engine, run_until_idle
from simulation import BANK, bank_with_exit, simulate
from weirtest import SEED, WEIR, Skip, equal, main, test, weir, write

NATIVE = os.environ.get("WEIR_NATIVE")
ROUNDS = int(os.environ.get("WEIR_ROUNDS", "12"))
WITH_PATHS = "EXIT=(*,KEY,DATA,PATH,(CASCADE,KEY,DATA,PATH),LOG)"


@contextlib.contextmanager
def running(program):
    if NATIVE is None:
        raise Skip("this is for ./bootstrap cross")
    with unittest.mock.patch.object(weirtest, "WEIR", program), \
            unittest.mock.patch.object(server, "WEIR", program):
        yield


def take_files(folder):
    """Their contents by name. The folder is removed."""
    files = {str(p): p.read_bytes() for p in pathlib.Path(folder).rglob("*") if p.is_file()}
    shutil.rmtree(folder)
    return files


def same(*arguments):
    """Both builds print the same, and write the same files in out/, which are returned."""
    outcomes = []
    for program in (NATIVE, WEIR):
        os.mkdir("out")
        with running(program):
            printed = weir(*arguments).out
        outcomes.append({"standard output": printed, **take_files("out")})
    native, ported = outcomes
    assert any(native.values()), f"nothing came of {arguments}"
    equal(sorted(ported), sorted(native), "names of files")
    for name, contents in native.items():
        equal(ported[name].split(b","), contents.split(b","), f"{name} of {arguments}")
    del native["standard output"]
    return native


def same_in_every_format(*arguments):
    same("convert", *arguments)
    same("convert", *arguments, "--format=avro", "--to=out/changes.avro")
    same("convert", *arguments, "--format=debezium", "--with-schema")
    same("check", "--json", *arguments)


@test
def simulated_logs():
    """a seed gives the same logs and unloads, which give the same changes and reports"""
    for number, (page, *flags) in enumerate([
            (37, "--invalid=5", "--accents=50", "--framing=bdw"),
            (1140, "--compress=100", "--split=50", "--clock=back", "--framing=len4"),
            (939, "--fast-path=50", "--unit-size=1-200", "--clock=ties", "--accents=50")]):
        described = [*(bank_with_exit(WITH_PATHS) if number else BANK), f"--ccsid={page}"]
        files = same("simulate", *described, *flags, f"--seed={SEED + number}", "--to=out/log",
                     "--unload=out/unload")
        for name in ("log", "unload"):
            path = write(name, files[f"out/{name}"])
            same_in_every_format(*described, path)
            same("inspect", "--json", path)
        same("inspect", "--dump", "log")


@test
def merged_members():
    """members are merged in the same order, with units that spill"""
    files = same("simulate", *BANK, f"--seed={SEED}", "--members=3", "--clock=ties", "--to=out/",
                 "--changes=4000", "--unit-size=1-300")
    for name, contents in files.items():
        write(name.replace("out", "logs", 1), contents)
    same("convert", *BANK, "--memory=64K", *(f"--source=IMS{n}=logs/IMS{n}" for n in (1, 2, 3)))


@test
def random_layouts():
    """any layout, with tables, views, short records and bad bytes, decodes the same"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS):
        layout = Layout(rng)
        records = extract(*(layout.record() for _ in range(60)))
        flags = [f"--ccsid={rng.choice([37, 875, 939, 1140])}", *records]
        same_in_every_format(f"--copybook={copybook(*layout.entries)}", *flags)
        rules = f"INVALID FEED.ALLNUM SETZERO; INVALID FEED.ALLCHAR KEEP; {layout.rules()}"
        same("convert", script(layout.entries, rules=rules), *flags)


@test
def kafka_messages():
    """each change goes to the same partition, with the same key and value"""
    found = []
    for program in (NATIVE, WEIR):
        with running(program), Cluster() as cluster:
            simulate(f"--seed={SEED}", f"--to=log{len(found)}")
            weir("convert", *BANK, f"log{len(found)}", f"--to=kafka:///{cluster.topic('bank', 7)}")
            found.append(sorted((m.position, m.partition, m.key, m.value)
                                for m in cluster.read("bank")))
    equal(len(found[0]), 1000, "numbers of messages")
    equal(found[1], found[0], "messages")


@test
def site_changes_hands():
    """the two take turns at one site, each killed in its turn, and both replay its receivers"""
    described = bank_with_exit(WITH_PATHS)
    with running(NATIVE):
        simulate(f"--seed={SEED}", "--changes=6000", "--unit-size=1-300", "--file-size=200K",
                 "--to=waiting/", described=described)
        expected = converted(sources={"IMS1": "waiting"}, described=described)
        create("--retpd=1", "--size=256K", "--change-size=300K")
        add("first", described=described)
    logs = sorted(pathlib.Path("waiting").iterdir())
    for turn, program in enumerate([WEIR, NATIVE, WEIR, NATIVE], 1):
        with running(program), Server() as live:
            so_far = engine("first")["changes"]
            for log in logs[(turn - 1) * len(logs) // 4:turn * len(logs) // 4]:
                shutil.move(log, "logs")
            live.wait_for_changes("first", so_far + 1)
            assert live.kill()
    with running(WEIR):
        run_until_idle()
    equal(delivered("first"), expected)
    for log in logs:
        os.remove(f"logs/{log.name}")
    for name, program in (("native", NATIVE), ("ported", WEIR)):
        with running(program):
            add(name, described=described)
            run_until_idle()
            equal(delivered(name), expected)
            equal(weir("convert", *described, f"{CAB}.state/receivers").out, expected)


@test
def spool():
    """what the ported exit records, both read alike"""
    with running(NATIVE):
        described = spooling.shop()
        spooling.make_spool(described)
        spooling.record(spooling.buyer("ANNE"), "commit")
        equal([change["after_image"] for change in weir("convert", *described, "spool").changes],
              [{"buyerid": "ANNE", "note": "note"}])
    same("convert", *described, "spool")


main()
