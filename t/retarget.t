#!/usr/bin/python3
"""An engine whose target is changed or taken away loses and repeats nothing."""

import os
import pathlib
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import CAB, Server, add, converted, create, delivered, engine, receivers, run_until_idle
from simulation import simulate
from weirtest import equal, main, test, weir, write


def site(*flags):
    """Gives the first of the logs that are to arrive, and the rest."""
    simulate("--to=aside/", "--changes=200", "--other=0", "--file-size=40K")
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


main()
