#!/usr/bin/python3
"""Avro container files: one file or chains, codecs, changes of schema, and kills."""

import os
import pathlib
import random
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import model
import scripting
from containers import metadata, read, read_folder, same_values
from scripting import text
from server import CAB, Server, add, create, engine, killed_at, receivers, run_until_idle
from simulation import BANK, simulate
from weirtest import SEED, WEIR, equal, main, test, wait_for, weir, write

SEGMENTS = ("ACCOUNT", "CARD", "CUSTOMER", "POSTING")


def make_log(changes, *flags):
    simulate("--to=logs/bank.log", f"--seed={SEED}", f"--changes={changes}", *flags)
    return model.expected({"IMS1": "logs/bank.log"})


def convert(*flags, **how):
    return weir("convert", *BANK, "--format=avro", "--source=IMS1=logs", *flags, **how)


def contents(folder):
    return {path.name: path.read_bytes() for path in receivers(folder)}


@test
def codecs():
    """each codec gives a chain a segment, with the schema that weir schema prints"""
    os.mkdir("logs")
    expected, sizes = make_log(1500), {}
    for codec in ("null", "deflate", "zstandard"):
        convert(f"--to={codec}/", *([f"--avro-codec={codec}"] if codec != "null" else []))
        equal(list(contents(codec)), [f"convert.{name}.0000000001.avro" for name in SEGMENTS])
        same_values(read_folder(codec), expected)
        card = receivers(codec)[1]
        equal(metadata(card, "avro.codec"), codec)
        equal(metadata(card, "avro.schema") + "\n", weir("schema", *BANK, "--segment=CARD").out.decode())
        sizes[codec] = sum(map(len, contents(codec).values()))
    assert max(sizes["deflate"], sizes["zstandard"]) < sizes["null"] / 2, sizes
    convert("--avro-codec=snappy", status=2).says("zstandard")


@test
def same_bytes():
    """the files are the same bytes for every count of threads"""
    os.mkdir("logs")
    simulate("--to=logs/bank.log", f"--seed={SEED}", "--changes=60000")
    for threads in (1, 2, 5):
        convert(f"--to={threads}/", f"--threads={threads}", "--change-size=1M")
        convert(f"--to={threads}/all.avro", f"--threads={threads}", "--avro-codec=zstandard")
    assert len(contents("1")) > 10 and contents("1") == contents("2") == contents("5")


@test
def size_changes():
    """a file ends with the first unit that takes it to the size"""
    scripting.write_bank()
    log = imslog.Log()
    for unit in range(40):
        log.commit(*(imslog.insert("BANKDB", "CUST", text(f"C{unit:04}{i}", 16), key=text(f"C{unit:04}{i}"))
                     for i in range(3)))
    weir("convert", "--dbd=bank.dbd", "--format=avro", "--to=out/", "--change-size=4000",
         write("bank.log", log.bytes()))
    *full, _ = receivers("out")
    assert len(full) > 3
    for path in full:
        assert 4000 <= path.stat().st_size < 4000 + 3 * 200, path.stat()
        equal([r["seq"] for r in read(path)][-1], 3)
    equal(len(read_folder("out")), 120)


@test
def clashing_names():
    """segments of one name in two databases get chains with their databases' names"""
    log = imslog.Log()
    log.commit(*(imslog.insert(name, "CUST", text("C00042", 16), key=text("C00042")) for name in ("EAST", "WEST")))
    flags = [f"--dbd={write(f'{name}.dbd', scripting.DBD.replace('BANKDB', name))}" for name in ("EAST", "WEST")]
    flags += ["--format=avro", write("bank.log", log.bytes())]
    weir("convert", *flags, "--to=out/")
    equal(list(contents("out")), [f"convert.{name}.CUST.0000000001.avro" for name in ("EAST", "WEST")])
    equal([r["database"] for r in read(weir("convert", *flags).out)], ["EAST", "WEST"])


@test
def names_from_aliases():
    """an extract's chain is named by its alias, which can never lead out of the folder"""
    write("r.cpy", scripting.copybook("01 R", "05 T PIC X"))
    write("flat.sqd", "OPTIONS USE AVRO COMPATIBLE NAMES; DESCRIPTION COBOL r.cpy AS '../a b';\n"
          "DATASTORE cdc:/// OF BINARY AS FEED DESCRIBED BY '../a b';\n"
          "DATASTORE 'out/' OF AVRO AS OUT DESCRIBED BY '../a b';\n"
          "PROCESS INTO OUT SELECT { REPLICATE(OUT) } FROM FEED;\n")
    weir("convert", "--script=flat.sqd", write("in", text("xy")))
    equal(list(contents("out")), ["convert.___a_b.0000000001.avro"])
    equal([record["after_image"]["t"] for record in read(*receivers("out"))], ["x", "y"])


@test
def dropped_table():
    """a table or its counter that the script drops still moves the fields after it"""
    write("r.cpy", scripting.copybook("01 R", "05 N PIC 9", "05 T PIC X OCCURS 0 TO 2 DEPENDING ON N", "05 Z PIC X"))
    for dropped, expected in [("N", [{"t": ["a", "b"], "z": "y"}, {"t": [], "z": "z"}]),
                              ("T", [{"n": 2, "z": "y"}, {"n": 0, "z": "z"}])]:
        write("flat.sqd", "OPTIONS USE AVRO COMPATIBLE NAMES; DESCRIPTION COBOL r.cpy AS R;\n"
              f"DATASTORE cdc:/// OF BINARY AS FEED DESCRIBED BY R; DROP {dropped};\n"
              f"DATASTORE '{dropped}.avro' OF AVRO AS OUT DESCRIBED BY R;\n"
              "PROCESS INTO OUT SELECT { REPLICATE(OUT) } FROM FEED;\n")
        weir("convert", "--script=flat.sqd", write("in", text("2aby0z  ")))
        equal([record["after_image"] for record in read(f"{dropped}.avro")], expected)


@test
def nothing_to_write():
    """with no changes, one file is an empty container, and a folder stays empty"""
    log = imslog.Log()
    log.filler(3)
    write("logs/a.log", log.bytes())
    equal(read(convert().out), [])
    convert("--to=out/")
    equal(contents("out"), {})


@test
def refusals():
    """earlier files are never overwritten, and Confluent's framing is for Kafka alone"""
    os.mkdir("logs")
    make_log(20)
    convert("--to=out/")
    before = contents("out")
    convert("--to=out/", status=1).says("no record of writing")
    equal(contents("out"), before)
    stores = scripting.SOURCE + scripting.TARGET.replace("JSON", "AVRO FORMAT CONFLUENT")
    scripting.run(scripting.script(options="CONFLUENT REPOSITORY 'http://127.0.0.1:1'", stores=stores),
                  status=1).says("engine.sqd:8", "is for Kafka")


def serve_script(target):
    """Returns a function that logs a customer and an account, and runs the server until idle."""
    scripting.write_bank()
    stores = scripting.SOURCE + f"DATASTORE '{target}' OF AVRO AS OUT DESCRIBED BY GROUP BANK;\n"
    write("engine.sqd", scripting.script(options="METADATA (position)", stores=stores))
    create()
    weir("add", CAB, "--engine=e", "--script=engine.sqd")
    log = imslog.Log()

    def log_changes():
        log.commit(imslog.insert("BANKDB", "CUST", text("C00042Ada", 16), key=text("C00042")),
                   imslog.insert("BANKDB", "ACCT", text("A10001") + scripting.packed(1, 5), key=text("C00042A10001")))
        write("logs/a.log", log.bytes())
    return log_changes


@test
def new_schema():
    """after a kill, a changed layout starts a new file, and the other chains go on in theirs"""
    log_changes = serve_script("out/")
    log_changes()
    with Server() as server:
        server.wait_for_changes("e", 2)
        server.kill()
    write("acct.cpy", scripting.ACCT.replace("ACCT-BAL", "BALANCE"))
    weir("modify", CAB, "--engine=e", "--script=engine.sqd")
    log_changes()
    run_until_idle()
    equal({path.name: [list(r["after_image"])[1] for r in read(path)] for path in receivers("out")},
          {"e.ACCT.0000000001.avro": ["acct_bal"], "e.ACCT.0000000002.avro": ["balance"],
           "e.CUST.0000000001.avro": ["cust_name"] * 2})


@test
def chain_no_longer_written():
    """a chain that a new script leaves out is detached, and keeps its numbers for its return"""
    log_changes = serve_script("out/")
    whole = pathlib.Path("engine.sqd").read_text()
    log_changes()
    with Server() as server:
        server.wait_for_changes("e", 2)
        server.kill()
    for script in (whole.replace("AS OUT DESCRIBED BY GROUP BANK", "AS OUT DESCRIBED BY CUSTOMER"), whole):
        weir("modify", CAB, "--engine=e", f"--script={write('engine.sqd', script)}")
        log_changes()
        run_until_idle()
        assert not any(path.suffix == ".open" for path in receivers("out"))
    equal([len(read(path)) for path in receivers("out") if "ACCT" in path.name], [1, 1])


@test
def one_file_in_the_server():
    """the server goes on in its one file, and refuses to once the schema has changed"""
    log_changes = serve_script("all.avro")
    for _ in range(2):
        log_changes()
        run_until_idle()
    write("cust.cpy", scripting.CUST.replace("CUST-NAME", "FULL-NAME"))
    weir("modify", CAB, "--engine=e", "--script=engine.sqd")
    log_changes()
    run_until_idle(status=1).says("another Avro schema", "folder")
    equal(len(read("all.avro")), 4)


@test
def one_file_killed_at_its_start():
    """killed at any of its first syncs, the server goes on in the file that it had begun"""
    os.mkdir("logs")
    expected = make_log(30)
    home = os.getcwd()
    for count in range(1, 5):
        os.chdir(write(f"{home}/{count}/here", "").parent)
        create(sources={"IMS1": "../logs"})
        add("e", "--format=avro", "--to=all.avro")
        assert killed_at("fdatasync", count)
        run_until_idle()
        same_values(read("all.avro"), expected)


@test
def deleting_in_a_conversion():
    """convert deletes Avro receivers by rule as it goes, also with a post-change exit"""
    os.mkdir("logs")
    make_log(2000, "--unit-size=1")
    saver = write("save", '#!/bin/sh\nls "${2%.*.avro}".*.avro | wc -l >>counts\n')
    saver.chmod(0o755)
    convert("--to=out/", "--change-sequence=100", "--keep-receivers=1", "--post-change-exit=./save")
    equal(max(map(int, pathlib.Path("counts").read_text().split())), 2)
    equal([name.split(".")[1] for name in contents("out")], list(SEGMENTS))


@test
def clock_in_a_conversion():
    """while its input pauses, convert changes Avro receivers by time, and tries again after a veto"""
    os.mkdir("logs")
    make_log(3000, "--unit-size=1")
    write("veto", '#!/bin/sh\n! mkdir vetoed\n').chmod(0o755)
    for to, flags in [("timed", ["--change-time=1s"]),
                      ("retried", ["--change-sequence=100", "--retry-after=10ms",
                                   "--pre-change-exit=./veto"])]:
        with subprocess.Popen([WEIR, "convert", *BANK, "--format=avro", f"--to={to}/", *flags, "-"],
                              stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdin.write(pathlib.Path("logs/bank.log").read_bytes())
            process.stdin.flush()
            wait_for(lambda: all(os.path.exists(f"{to}/convert.{name}.0000000001.avro")
                                 for name in SEGMENTS), f"the first receivers in {to}")
        equal(process.returncode, 0)


@test
def kills():
    """after 40 kills, the chains hold each change once, in order, and detached files never changed"""
    chance = random.Random(SEED)
    create("--size=64K")
    expected = make_log(3000, "--unit-size=1-60")
    add("plain", "--format=avro", "--change-size=30K", "--max-rate=1000")
    add("packed", "--format=avro", "--change-size=10K", "--avro-codec=zstandard", "--max-rate=1500")
    detached, counts, attached = {}, set(), 0
    log = pathlib.Path("logs/bank.log").read_bytes()
    os.truncate("logs/bank.log", 0)
    for kill in range(40):
        # The log arrives by fortieths, so however slow the machine, the work lasts through the kills.
        with open("logs/bank.log", "ab") as growing:
            growing.write(log[growing.tell():len(log) * (kill + 1) // 40])
        with Server() as server:
            server.wait_for_changes("plain", len(expected) * (kill - chance.uniform(3, 5)) / 40)
            assert server.kill(), server.log
        counts.add(engine("plain")["changes"])
        for path in [*receivers("plain"), *receivers("packed")]:
            attached += path.suffix == ".open"
            if path.suffix == ".avro":
                assert detached.setdefault(path, path.read_bytes()) == path.read_bytes(), path
    assert len(counts) > 5 and attached > 40 and len(detached) > 5, (counts, attached, len(detached))

    for name in ("plain", "packed"):
        weir("modify", CAB, f"--engine={name}", "--max-rate=0")
    run_until_idle()
    for name in ("plain", "packed"):
        same_values(read_folder(name), expected)
        for segment in SEGMENTS:
            units = [{r["uow"] for r in read(path)} for path in receivers(name) if f".{segment}." in path.name]
            equal(sum(map(len, units)), len(set().union(*units)), "units, by file and in all")


main()
