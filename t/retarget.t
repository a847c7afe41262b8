#!/usr/bin/python3
"""An engine whose target is changed or taken away loses and repeats nothing."""

import os
import pathlib
import random
import re
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from kafka import Cluster, once_in_order
from server import (CAB, Server, add, converted, create, delivered, edit_by_hand, engine, killed_at,
                    needs_attributes, receivers, run_until_idle)
from simulation import BANK, simulate
from weirtest import SEED, equal, main, parse_lines, test, weir, write


def site(*flags, changes=200):
    """Gives the first of the logs that are to arrive, and the rest."""
    simulate("--to=aside/", f"--changes={changes}", "--other=0", "--file-size=40K")
    create()
    add("files", *flags)
    first, *rest = model.files("aside")
    assert rest
    return [first], rest


def arrive(logs):
    for log in logs:
        os.rename(log, f"logs/{os.path.basename(log)}")


def deliver(logs, status=0):
    arrive(logs)
    return run_until_idle(status=status)


def modify(*flags):
    weir("modify", CAB, "--engine=files", *flags)


def pre_change_exit(body):
    write("exit", f"#!/bin/sh\n{body}\n").chmod(0o755)
    return "--pre-change-exit=exit"


def names(folder):
    return [path.name.replace("files.", "").replace("000000000", "") for path in receivers(folder)]


def unpacked(folder):
    return b"".join(subprocess.check_output(["zstd", "-dcf", path]) for path in receivers(folder))


def go_on_in_moved_folder(*flags):
    first, rest = site(*flags)
    deliver(first)
    os.rename("files", "moved")
    modify("--to=moved/", "--unset=pre-change-exit")
    weir("verify", CAB)
    deliver(rest)


@test
def moved_folder():
    """a chain goes on in a folder that was moved"""
    go_on_in_moved_folder()
    equal((names("moved"), delivered("moved")), (["1.jsonl", "2.jsonl"], converted()))


@test
def moved_while_attached():
    """so does its attached receiver"""
    go_on_in_moved_folder(pre_change_exit("false"))
    equal((names("moved"), delivered("moved")), (["1.jsonl"], converted()))


@test
def moved_avro_folder():
    """so do the chains of Avro files"""
    go_on_in_moved_folder("--format=avro")
    equal([name for name in names("moved") if "POSTING" in name], ["POSTING.1.avro", "POSTING.2.avro"])


@test
def new_target_follows_the_old():
    """a new target starts with the change after the old one's last, though that was inside a block"""
    first, rest = site("--max-rate=20")
    arrive(first + rest)
    with Server() as server:
        server.wait_for_changes("files", 1)
    modify("--to=new.jsonl", "--unset=max-rate")
    run_until_idle()
    equal(delivered("files") + pathlib.Path("new.jsonl").read_bytes(), converted())


@test
def attached_receiver_is_not_left_behind():
    """no change of target leaves an attached receiver where no consumer would take it"""
    first, rest = site(pre_change_exit("false"))
    deliver(first)
    for flags in (["--to=one.jsonl"], ["--to=files/", "--format=avro"], ["--to=new/", "--format=json"]):
        modify(*flags, "--unset=pre-change-exit")
        run_until_idle(status=1).says("files/files.0000000001.jsonl.open", "while this receiver was attached")
    os.renames("files/files.0000000001.jsonl.open", "new/files.0000000001.jsonl.open")
    deliver(rest)
    equal((names("new"), delivered("new")), (["1.jsonl"], converted()))


@test
def compress_after_an_unfinished_change():
    """a change of receiver that was cut short is finished, though --compress has been set since"""
    first, rest = site(pre_change_exit('mkdir "${2%.open}"'))
    deliver(first, status=1).says("could not rename")
    os.rmdir("files/files.0000000001.jsonl")
    modify("--compress", "--unset=pre-change-exit")
    deliver(rest)
    equal((names("files"), unpacked("files")), (["1.jsonl", "2.jsonl.zst"], converted()))


@test
def compress_while_attached():
    """an attached receiver is finished in the form that it was begun in"""
    first, rest = site(pre_change_exit("false"))
    deliver(first)
    modify("--compress", "--unset=pre-change-exit")
    run_until_idle(status=1).says("--compress was changed while a receiver was attached")
    modify("--unset=compress")
    deliver(rest)
    equal((names("files"), delivered("files")), (["1.jsonl"], converted()))


@test
def taken_while_written():
    """an engine stops once its attached receiver is taken, and goes on when it is put back"""
    first, rest = site()
    arrive(first)
    count = converted().count(b"\n")
    with Server() as server:
        server.wait_for_changes("files", count)
        attached, = receivers("files")
        attached.rename("taken")
        arrive(rest)
        server.wait_for(lambda: engine("files")["state"] == "failed", "the engine to stop")
        assert "moved or removed while it was being written" in server.log, server.log
        equal(engine("files")["changes"], count)
    os.rename("taken", attached)
    run_until_idle()
    equal(delivered("files"), converted())


@test
def small_file_is_replaced():
    """a file put in the place of one of under a sector is left alone, but a torn one is mended"""
    simulate("--to=aside/", "--changes=2", "--unit-size=2", "--other=0")
    create()
    add("files", "--to=out.jsonl")
    stranger = b'{"note":"of another program"}\n' * 200
    run_until_idle()
    out = write("out.jsonl", stranger)
    run_until_idle(status=1).says("no record of writing")
    equal(out.read_bytes(), stranger)
    out.unlink()
    deliver(model.files("aside"))
    expected = converted()
    assert 0 < len(expected) < 4096
    for other in stranger, expected.replace(b"BANKDB", b"BONKDB"):
        out.write_bytes(other)
        run_until_idle(status=1).says("not those that were delivered")
        equal(out.read_bytes(), other)
    for torn in bytes(4096), random.Random(SEED).randbytes(4096):
        out.write_bytes(torn)
        run_until_idle()
        equal(out.read_bytes(), expected)


def slots():
    return list(pathlib.Path(f"{CAB}.state/engines").resolve().glob("files.*/checkpoint.?"))


def crash_with_more(count_in_target):
    """Kills runs at their second checkpoint, until the target has more than the first says."""
    while count_in_target() <= engine("files")["changes"]:
        assert killed_at("pwrite64", 2, slots())


@test
def file_is_left_after_a_crash():
    """a file is not left with an unconfirmed end, which the new target would repeat"""
    first, rest = site("--to=old.jsonl")
    deliver(first)
    arrive(rest)
    old = pathlib.Path("old.jsonl")
    crash_with_more(lambda: old.read_bytes().count(b"\n"))
    modify("--to=new.jsonl")
    refusal = run_until_idle(status=1).says("changed after a crash", "cut the file here")
    os.truncate(old, int(refusal.err.split("old.jsonl: byte ")[1].split(":")[0]))
    run_until_idle()
    equal(old.read_bytes() + pathlib.Path("new.jsonl").read_bytes(), converted())


def split_by_operation(inserts, others, *flags):
    script = weir("convert", *BANK, "--to=TO", *flags, "--print-script").out.decode()
    head, rules = re.fullmatch("(.*)DATASTORE 'TO'[^;]*;(.*)PROCESS.*", script, re.DOTALL).groups()
    targets = sorted({inserts: "INSERTS", others: "OTHERS"}.items())
    return "--script=" + str(write("split.sqd", "".join([
        head,
        *(f"DATASTORE '{to}' OF JSON AS {alias} DESCRIBED BY GROUP LAYOUTS;\n" for to, alias in targets),
        rules,
        """PROCESS INTO INSERTS, OTHERS SELECT {
               IF CDCOP(SOURCE) = 'I' { REPLICATE(INSERTS) } ELSE { REPLICATE(OTHERS) }
           } FROM SOURCE;"""])))


def in_all_files():
    found = parse_lines(b"".join(path.read_bytes() for path in pathlib.Path().glob("?.jsonl")))
    return sorted(found, key=lambda change: change["position"])


@test
def targets_at_different_places():
    """a script that shares changes out anew takes effect after the target that had come furthest"""
    simulate("--to=logs/", "--changes=600", "--other=0")
    create()
    weir("add", CAB, "--engine=files", split_by_operation("a.jsonl", "b.jsonl"), "--max-rate=1")
    with Server() as server:
        server.wait_for_changes("files", 1)
    modify("--unset=max-rate")
    swapped = split_by_operation("b.jsonl", "a.jsonl")
    answer = weir("modify", CAB, "--engine=files", swapped, status=None)
    if answer.status != 0:  # Unless the stop happened to fall between two blocks.
        modify(swapped, re.search("--effective=[^;]+", answer.says("at different places").err)[0])
    run_until_idle()
    equal(in_all_files(), model.expected({"IMS1": "logs"}))


@test
def targets_after_a_fault():
    """after a stop at bad data any script will do, and its targets go on from there"""
    simulate("--to=logs/", "--changes=600", "--other=0", "--invalid=1")
    create()
    weir("add", CAB, "--engine=files", split_by_operation("a.jsonl", "b.jsonl", "--strict"))
    run_until_idle(status=1).says("invalid field")
    assert in_all_files()
    modify(split_by_operation("c.jsonl", "a.jsonl"))
    run_until_idle()
    equal(in_all_files(), model.expected({"IMS1": "logs"}))


def crash_ahead_of_checkpoint(cluster):
    """Gives the topic, and the changes that it should have in the end."""
    topic = cluster.topic()
    first, rest = site(f"--to=kafka://{cluster.brokers}/{topic}")
    deliver(first)
    arrive(rest)
    crash_with_more(lambda: len(cluster.read(topic)))
    return topic, model.expected({"IMS1": "logs"})


@test
def brokers_after_a_crash():
    """after a crash the brokers may be named anew, and nothing is sent twice"""
    with Cluster() as cluster:
        topic, expected = crash_ahead_of_checkpoint(cluster)
        modify(f"--to=kafka:///{topic}")
        for _ in range(2):
            run_until_idle()
            once_in_order(cluster.read(topic), expected)


@test
def rerouting_after_a_crash():
    """but nothing that could give a change another topic or partition, until the engine has caught up"""
    with Cluster() as cluster:
        topic, expected = crash_ahead_of_checkpoint(cluster)
        for flags in ([f"--to=kafka:///{topic}/key"], ["--to=files/"], ["--format=debezium"],
                      ["--ccsid=37", "--correct"]):
            weir("modify", CAB, "--engine=files", *flags, status=1).says("--until-idle", "--accept-repeats")
        run_until_idle()
        modify(f"--to=kafka:///{topic}/key")
        run_until_idle()
        once_in_order(cluster.read(topic), expected)


@test
def cluster_is_gone():
    """with --accept-repeats, another cluster gets all that follows the checkpoint"""
    with Cluster(faults=True) as old:
        topic, expected = crash_ahead_of_checkpoint(old)
        count = engine("files")["changes"]
        with Cluster() as new:
            new.topic()
            modify(f"--to=kafka://{new.brokers}/{topic}")
            run_until_idle(status=1).says("but had reached")
            modify("--accept-repeats")
            run_until_idle()
            once_in_order(new.read(topic), expected[count:])


@test
def version_with_another_cluster():
    """a version of a script may name another cluster, which gets the changes from its time on"""
    simulate("--to=logs/", "--changes=40", "--unit-size=2", "--other=0")
    expected = model.expected({"IMS1": "logs"})
    create()
    with Cluster(faults=True) as old, Cluster() as new:
        for name, cluster in ("old", old), ("new", new):
            to = f"--to=kafka://{cluster.brokers}/{cluster.topic()}"
            write(f"{name}.sqd", weir("convert", *BANK, to, "--print-script").out)
        weir("add", CAB, "--engine=files", "--script=old.sqd")
        modify("--script=new.sqd", f"--effective={expected[19]['position']}")
        run_until_idle()
        once_in_order(old.read("bank"), expected[:20])
        once_in_order(new.read("bank"), expected[20:])


@test
def cab_without_its_state():
    """a cab that was copied or renamed without its state does not send everything again"""
    with Cluster() as cluster:
        topic = cluster.topic()
        first, _ = site(f"--to=kafka:///{topic}")
        deliver(first)
        shutil.copy(CAB, "copy.cab")
        for _ in range(2):
            run_until_idle(status=1, cab="copy.cab").says("no record of writing", "--state")
        once_in_order(cluster.read(topic), model.expected({"IMS1": "logs"}))


@test
def file_has_one_writer():
    """while a server has a file open, neither another cab's engine nor convert can write it"""
    first, rest = site("--to=out.jsonl")
    create(cab="other.cab")
    add("files", "--to=out.jsonl", cab="other.cab")
    with Server() as server:
        server.wait_for(lambda: any(slot.stat().st_size for slot in slots()), "the engine to open it")
        run_until_idle(status=1, cab="other.cab").says("out.jsonl", "another writer")
        weir("convert", *BANK, "--to=out.jsonl", *first, status=1).says("another writer")
    deliver(first)
    count = converted().count(b"\n")
    arrive(rest)
    with Server() as server:
        server.wait_for_changes("files", count + 1)
        weir("convert", *BANK, "--to=out.jsonl", "logs", status=1)
    run_until_idle()
    equal(pathlib.Path("out.jsonl").read_bytes(), converted())


@test
def convert_spares_an_engines_file():
    """nor does convert overwrite it while the server is down, as it does a file of its own"""
    needs_attributes()
    first, rest = site("--to=out.jsonl")
    deliver(first)
    weir("convert", *BANK, "--to=out.jsonl", "logs", status=1).says("file of a server's engine")
    deliver(rest)
    write("own.jsonl", converted() * 2)
    weir("convert", *BANK, "--to=own.jsonl", "--source=IMS1=logs")
    equal([pathlib.Path(name).read_bytes() for name in ("out.jsonl", "own.jsonl")], [converted()] * 2)


def lines_after(earlier, *flags):
    return b"".join(converted(*flags).splitlines(True)[earlier.count(b"\n"):])


@test
def format_while_attached():
    """Debezium's events start a new receiver, though an exit kept the one with JSON attached"""
    first, rest = site(pre_change_exit("false"), changes=400)
    deliver(first)
    before = converted()
    os.rename("files", "moved")
    modify("--format=debezium", "--to=moved/")
    deliver(rest[:1])
    middle = lines_after(before, "--format=debezium")
    modify("--with-schema")
    deliver(rest[1:])
    last = lines_after(before + middle, "--format=debezium", "--with-schema")
    equal([path.read_bytes() for path in receivers("moved")], [before, middle, last])


@test
def format_inside_a_unit():
    """but no receiver is ended inside a unit for that"""
    simulate("--to=logs/", "--changes=600", "--unit-size=600", "--other=0")
    create()
    add("files", "--max-rate=1")
    with Server() as server:
        server.wait_for_changes("files", 1)
        server.kill()
    modify("--format=debezium", "--unset=max-rate")
    run_until_idle(status=1).says("inside a unit", "begun in another format")
    modify("--unset=format")
    run_until_idle()
    equal(delivered("files"), converted())


@test
def format_of_one_file():
    """one file keeps to the format that it was begun in"""
    first, rest = site("--to=old.jsonl")
    deliver(first)
    before = converted()
    write("new.sqd", weir("convert", *BANK, "--to=old.jsonl", "--format=debezium", "--print-script").out)
    weir("modify", CAB, "--engine=files", "--script=new.sqd", "--effective=2040-01-01T00:00:00Z",
         status=1).says("two formats")
    modify("--format=debezium")
    deliver(rest, status=1).says("old.jsonl", "begun in another format")
    modify("--to=new.jsonl")
    run_until_idle()
    equal(pathlib.Path("old.jsonl").read_bytes(), before)
    equal(pathlib.Path("new.jsonl").read_bytes(), lines_after(before, "--format=debezium"))


@test
def settings_name_another_cluster():
    """another cluster is known by its id, whatever its offsets; modify --to moves the engine there"""
    with Cluster(faults=True) as old:
        first, rest = site(f"--to=kafka:///{old.topic(partitions=1)}")
        deliver(first)
    count = engine("files")["changes"]
    with Cluster() as new:
        new.order("id", "mock2")
        new.kcat("-P", "-t", new.topic(partitions=1), stdin=b"x\n" * 2 * count)
        deliver(rest, status=1).says("of cluster mock2", "to cluster mock", "--kafka-config")
        modify(f"--to=kafka://{new.brokers}/bank")
        run_until_idle()
        once_in_order([m for m in new.read("bank") if m.headers], model.expected({"IMS1": "logs"})[count:])


@test
def brokers_keep_partitions():
    """other brokers move no key to another partition, though the topic has more by then"""
    with Cluster(faults=True) as old, Cluster() as new:
        first, rest = site(f"--to=kafka://{old.brokers}/{old.topic(partitions=2)}")
        deliver(first)
        modify(f"--to=kafka://{new.brokers}/{new.topic(partitions=5)}")
        deliver(rest).says("keeps to the first 2")
        once_in_order(old.read("bank") + new.read("bank"), model.expected({"IMS1": "logs"}))
        equal({m.partition for m in new.read("bank")}, {0, 1})


@test
def prefix_after_a_crash():
    """the prefix of the transactional id may change after a crash, and nothing is sent twice"""
    with Cluster(faults=True) as cluster:
        topic, expected = crash_ahead_of_checkpoint(cluster)
        cluster.configure("transactional.id=another")
        run_until_idle()
        once_in_order(cluster.read(topic), expected)


@test
def rerouting_by_hand():
    """after a crash, an editor can no more reroute the changes than modify can"""
    with Cluster() as cluster:
        topic, expected = crash_ahead_of_checkpoint(cluster)
        for old, new in ((f"/{topic}'", f"/{topic}/key'"), ("to =", "format = 'debezium'\nto ="),
                         ("to =", "ccsid = '500'\nto ="),
                         ("\nengine", "\nsource 'IMS2' {\npath = 'aside'\n}\nengine")):
            edit_by_hand(old, new)
            run_until_idle(status=1).says("Kafka may be ahead", "accepted.cab")
            weir("modify", CAB, "--size=64M", status=1).says("Kafka may be ahead")
            shutil.copy(f"{CAB}.state/accepted.cab", CAB)
        edit_by_hand("to =", "# A remark.\nthreads = '1'\nto =")
        run_until_idle()
        once_in_order(cluster.read(topic), expected)


main()
