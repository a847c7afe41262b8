#!/usr/bin/python3
"""State and output that were damaged while the server was down."""

import itertools
import os
import pathlib
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import CAB, add, create, delivered, receivers, run_until_idle, source
from simulation import simulate
from weirtest import BUILD, WEIR, Skip, equal, main, parse_lines, test, weir, write

STATE = pathlib.Path(f"{CAB}.state")


def make_site(*flags, site_flags=()):
    """An exit prevents changes of receiver, unless the flags replace it, so one stays attached."""
    simulate("--to=all/", "--changes=400", "--file-size=64K")
    create(*site_flags)
    os.makedirs("out", exist_ok=True)
    add("out", *(flags or [f"--pre-change-exit={shutil.which('false')}"]))
    deliver(1)


def deliver(log_count=None):
    for path in model.files("all")[:log_count]:
        shutil.copy(path, "logs")
    run_until_idle()


def finishes_well(earlier=b""):
    deliver()
    equal(parse_lines(earlier + delivered("out")), model.expected({"IMS1": "all"}))


def is_refused(*phrases):
    before = {path: path.read_bytes() for path in receivers("out")}
    run_until_idle(status=1).says(*phrases)
    equal({path: path.read_bytes() for path in receivers("out")}, before, "receivers")


def checkpoints(state=STATE):
    """The older one first."""
    def generation(path):
        data = path.read_bytes()
        return data[20 + model.number(data[16:20]):][:8]
    return sorted(state.glob("engines/*/checkpoint.?"), key=generation)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def cut(path):
    os.truncate(path, 100)


def empty(path):
    os.truncate(path, 0)


DAMAGE = (empty, cut, os.remove, lambda path: flip(path, 50), lambda path: flip(path, 11))


@test
def one_checkpoint():
    """with either copy of the checkpoint empty, cut, missing or flipped, the other one serves"""
    make_site()
    for count, damage in enumerate(DAMAGE * 2):
        damage(checkpoints()[count % 2])
        run_until_idle()
    finishes_well()


@test
def both_checkpoints():
    """with both copies damaged or gone, the engine stops and its attached receiver is untouched"""
    make_site()
    whole = {path: path.read_bytes() for path in checkpoints()}
    for damage in DAMAGE:
        for path in whole:
            damage(path)
        is_refused("no record of writing" if damage in (empty, os.remove) else "both copies")
        for path, data in whole.items():
            path.write_bytes(data)
    finishes_well()


@test
def stale_checkpoint():
    """state from an old backup is refused if receivers have been detached since"""
    make_site("--change-size=20K")
    shutil.copytree(STATE / "engines", "backup")
    deliver()
    shutil.copytree("backup", STATE / "engines", dirs_exist_ok=True)
    is_refused("no record of writing", "older than the receivers", "--from")
    os.rename("out", "original")  # A folder that was made anew remembers nothing.
    os.mkdir("out")
    for path in receivers("original"):
        shutil.copy(path, "out")
    is_refused("out.00", "no record of writing", "older than the receivers", "--from")
    *taken, last = receivers("out")
    for path in taken:
        path.unlink()
    last.rename(f"{last}.open")
    is_refused(f"{last.name}.open", "no record of writing")


@test
def stale_after_consumers():
    """stale or lost state is refused even when consumers have taken every receiver"""
    make_site("--change-size=20K")
    shutil.copytree(STATE / "engines", "backup")
    deliver(3)
    earlier = delivered("out")
    for path in receivers("out"):
        path.unlink()
    shutil.rmtree(STATE / "engines")
    is_refused("older than the receivers")
    shutil.copytree("backup", STATE / "engines", dirs_exist_ok=True)
    last = parse_lines(earlier)[-1]["position"]
    is_refused("older than the receivers", last, "--from")
    weir("remove", CAB, "--engine=out")
    add("out", f"--from={last}")
    finishes_well(earlier)


@test
def stale_within_a_receiver():
    """if the same receiver is still attached, an old backup only has its end written again"""
    make_site()
    shutil.copytree(STATE / "engines", "backup")
    deliver(3)
    shutil.copytree("backup", STATE / "engines", dirs_exist_ok=True)
    finishes_well()


def deliver_without_attributes(log_count):
    for path in model.files("all")[:log_count]:
        shutil.copy(path, "logs")
    run = subprocess.run([BUILD / "t/bin/without", "attributes", WEIR, "run", "--until-idle", CAB],
                         capture_output=True, check=False)
    if run.returncode == 77:
        raise Skip("no seccomp filter can be set here")
    equal(run.returncode, 0, run.stderr)


@test
def stale_without_attributes():
    """where no extended attribute can be set, a stale checkpoint is refused all the same"""
    make_site("--change-size=20K")
    shutil.copytree(STATE / "engines", "backup")
    deliver_without_attributes(3)
    earlier = delivered("out")
    for path in receivers("out"):
        path.unlink()
    os.rename(STATE / "engines", "newest")
    shutil.copytree("backup", STATE / "engines")
    is_refused("older than the receivers", parse_lines(earlier)[-1]["position"])
    shutil.copytree("newest", STATE / "engines", dirs_exist_ok=True)
    finishes_well(earlier)


def grow_stale(go_on):
    """The state is backed up, the server goes on, its logs are released, and the backup returns."""
    shutil.copytree(STATE / "engines", "backup")
    go_on(3)
    for path in source()["releasable"]:
        os.remove(path)
    assert not os.path.exists(f"logs/{model.files('all')[0].name}")
    shutil.copytree("backup", STATE / "engines", dirs_exist_ok=True)


@test
def stale_with_logs_gone():
    """a stale checkpoint cuts no confirmed change off while its log is gone, in either kind of
    target, with extended attributes or without"""
    for number, (flags, go_on) in enumerate(itertools.product(
            ([], ["--to=out/all.jsonl"]), (deliver, deliver_without_attributes))):
        os.mkdir(str(number))
        os.chdir(str(number))
        make_site(*flags)
        grow_stale(go_on)
        phrases = ("older than the target", parse_lines(delivered("out"))[-1]["position"], "--from")
        is_refused(*phrases)
        weir("verify", CAB, status=1).says(*phrases)
        finishes_well()


@test
def stale_with_logs_retained():
    """retained receivers serve as well as the logs to write the end of a target again"""
    make_site("--to=out/all.jsonl", site_flags=["--retpd=1"])
    grow_stale(deliver)
    run_until_idle()
    finishes_well()


@test
def foreign_checkpoint():
    """another cab's checkpoint is refused"""
    make_site()
    create(cab="other.cab")
    add("other", cab="other.cab")
    run_until_idle(cab="other.cab")
    shutil.copy(checkpoints(pathlib.Path("other.cab.state"))[0], checkpoints()[0])
    is_refused("another cab or engine", "--state")


@test
def newer_checkpoint():
    """a checkpoint of a later format is refused, not taken for a torn one"""
    make_site()
    # The magic, version 2, an empty body, and XXH3 of those.
    checkpoints()[0].write_bytes(b"WEIRCKPT\0\0\0\2\0\0\0\0" + bytes.fromhex("e7005e0f2ec1c5db"))
    is_refused("format 2", "Run the Weir that wrote it")


@test
def missing_or_short_receiver():
    """an attached receiver that is missing or too short is refused, with the place and way out"""
    make_site()
    [path] = receivers("out")
    whole = path.read_bytes()
    os.truncate(path, 5000)
    is_refused(path.name, "byte 5000", f"{len(whole)} bytes", "Restore the file")
    path.unlink()
    is_refused(path.name, "Put the file back")
    path.write_bytes(whole)
    finishes_well()


@test
def edited_receiver():
    """an attached receiver that was edited, or whose last whole sector is flipped, is not cut"""
    make_site()
    [path] = receivers("out")
    whole = path.read_bytes()
    sector = (len(whole) // 4096 - 1) * 4096
    path.write_bytes(b"a title\n" + whole)
    is_refused(path.name, f"byte {sector}", "not those that were delivered", "Restore the file")
    path.write_bytes(whole)
    flip(path, sector + 9)
    is_refused(f"byte {sector}")
    path.write_bytes(whole)
    finishes_well()


@test
def flipped_bit():
    """a flipped bit anywhere in an attached receiver is refused with its sector, over several runs"""
    make_site()
    deliver(3)
    [path] = receivers("out")
    size = path.stat().st_size
    for offset in (0, 4095, 4096, size // 2, size - 3 * 4096):
        flip(path, offset)
        is_refused(path.name, f"byte {offset // 4096 * 4096}:", "Restore the file")
        flip(path, offset)
    finishes_well()


@test
def long_receiver():
    """an unconfirmed tail is dropped, and the last confirmed sector is restored"""
    make_site()
    [path] = receivers("out")
    write(path, path.read_bytes()[:-1] + b"rubbish" * 100000)
    finishes_well()


@test
def consumers():
    """consumers who move, change or delete detached receivers disturb nothing"""
    make_site("--change-size=20K")
    earlier = delivered("out")
    first, *others, last = receivers("out")
    first.rename("moved")
    for path in others:
        path.unlink()
    last.write_bytes(b"")
    finishes_well(earlier)


@test
def remove_after_a_crash():
    """an engine can be removed whatever a crash left among its checkpoints"""
    make_site()
    write(f"{checkpoints()[0]}.new", "half")
    weir("remove", CAB, "--engine=out")
    equal(list(STATE.glob("engines/*")), [])


main()
