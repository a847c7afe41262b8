#!/usr/bin/python3
"""weir verify: silent on all that a crash or a consumer leaves, and exact about damage."""

import contextlib
import os
import pathlib
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from server import CAB, Server, add, create, needs_attributes, receivers, run_until_idle
from simulation import BANK, simulate
from weirtest import ROOT, Skip, equal, main, test, weir, write

STATE = pathlib.Path(f"{CAB}.state")
VETO = f"--pre-change-exit={shutil.which('false')}"
KINDS = {"json": [], "packed": ["--compress"], "avro": ["--format=avro"],
         "deflated": ["--format=avro", "--avro-codec=deflate"], "debezium": ["--format=debezium"]}


def make_site(*kinds, flags=("--change-size=40K",), capture=()):
    simulate("--to=logs/", "--changes=600", "--file-size=64K")
    create(*capture)
    for kind in kinds:
        add(kind, *KINDS[kind], *flags)
    run_until_idle()


def everything():
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in pathlib.Path().rglob("*")}


def verify(faults=0):
    before = everything()
    result = weir("verify", CAB, status=min(faults, 1))
    assert everything() == before, "it changed something"
    assert faults > 0 or result.out.endswith(b"no faults\n")
    return result.says(f"found {faults} fault" if faults else "")


@contextlib.contextmanager
def altered(path, change):
    whole = path.read_bytes()
    path.write_bytes(change(whole))
    yield
    path.write_bytes(whole)


def flipped(path, *offsets):
    def flip(data):
        data = bytearray(data)
        for offset in offsets:
            data[offset] ^= 1
        return data
    return altered(path, flip)


def unseal(folder):
    """As a copy without extended attributes does."""
    for path in receivers(folder):
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data)


@test
def sound_site():
    """every kind of target passes, before its first run and after, with or without its seals"""
    simulate("--to=logs/", "--changes=600", "--file-size=64K", "--unload=bank.unload")
    create("--retpd=1", "--change-size=20K", "--size=64K")
    for kind, flags in KINDS.items():
        add(kind, *flags, "--change-size=40K")
        add(f"{kind}-attached", *flags, VETO)
    add("one", "--to=one.jsonl")
    add("container", "--to=one.avro", "--format=avro")
    add("loaded", "--load=bank.unload", "--from=2026-01-05T09:00:00Z")
    verify()
    os.rename("bank.unload", "moved")
    verify(1).says("bank.unload", "Put the file back")
    os.rename("moved", "bank.unload")
    run_until_idle()
    os.remove("bank.unload")
    sound = verify()
    equal(sound.err, "")
    assert f"  json/: {len(receivers('json'))} files".encode() in sound.out
    for kind in KINDS:
        unseal(kind)
    assert f"{len(receivers('json'))} files with no fingerprint".encode() in verify().out


@test
def consumers():
    """receivers that consumers took, from anywhere in the chain or with the folder, are no fault"""
    make_site("json", "avro")
    assert b"missing" not in verify().out and len(receivers("json")) > 3
    for path in receivers("json")[::2]:
        path.unlink()
    shutil.rmtree("avro")
    assert re.search(rf"; {len(receivers('json')) - 1} receivers? missing", verify().out.decode())


@test
def bytes_past_the_checkpoint():
    """what follows the confirmed end of a file is counted"""
    simulate("--to=logs/", "--changes=10")
    create()
    add("one", "--to=one.jsonl")
    run_until_idle()
    assert b"vouches" not in verify().out
    with altered(pathlib.Path("one.jsonl"), lambda data: data + b"{}\n"):
        assert b"and 3 bytes that no checkpoint vouches for" in verify().out


@test
def mounted_or_killed():
    """it is refused beside a server, and passes what a kill or a power cut leaves"""
    simulate("--to=logs/", "--changes=3000")
    create("--retpd=1", "--size=64K")
    for kind, flags in KINDS.items():
        add(kind, *flags, "--max-rate=500")
    with Server() as server:
        for kind in KINDS:
            server.wait_for_changes(kind, 1)
        weir("verify", CAB, status=1).says("mounted", "weir unmount")
        server.kill()
    verify()
    for path in pathlib.Path().rglob("*.open"):
        write(path, path.read_bytes() + b"rubbish" * 1000)
    verify()


@test
def flipped_bit():
    """a flipped bit in any detached receiver is found, with its sector"""
    needs_attributes()
    make_site(*KINDS, flags=["--change-size=150K"])
    for kind in KINDS:
        path = max(receivers(kind), key=os.path.getsize)
        size = path.stat().st_size
        for offset in (0, size // 2, size - 1):
            with flipped(path, offset):
                verify(1).says(path.name, f"byte {offset // 4096 * 4096}:", "Restore the receiver")
    first, second, *_ = receivers("json")
    with flipped(first, 100, 9000), altered(second, lambda data: data[:data.index(b"\n") + 1]):
        verify(2).says("more than one place", "but was detached with")
    first.replace(second)
    verify(1).says(second.name, "written as number 1")


@test
def attached_files():
    """an attached file is held against the checkpoint, which restores its last, partial sector"""
    make_site("json", flags=[VETO])
    add("one", "--to=one.jsonl")
    run_until_idle()
    for path in (*receivers("json"), pathlib.Path("one.jsonl")):
        with flipped(path, 3 * 4096 + 7):
            verify(1).says(path.name, "byte 12288:", "Restore the file")
        with altered(path, lambda data: data[:5000]):
            verify(1).says(path.name, "byte 5000:")
        with flipped(path, -1):
            verify()
        path.rename("moved")
        verify(1).says(path.name, "Put the file back")
        os.rename("moved", path)
    write("json/json.0000000009.jsonl", "{}\n")
    verify(1).says("json.0000000009.jsonl", "no record of writing")


@test
def lines_without_seals():
    """without its seal, a receiver must still be whole lines of JSON whose positions rise"""
    make_site("json")
    unseal("json")
    first, second, *_ = receivers("json")
    lines = second.read_bytes().splitlines(keepends=True)
    for changed, phrases in (
            ([lines[0], lines[1][1:]], (f"byte {len(lines[0])}:", "line 2 is not valid JSON")),
            ([lines[0], lines[1][:-9]], (f"byte {len(lines[0])}:", "line 2 is cut short")),
            ([lines[1], lines[0]], (f"byte {len(lines[1])}:", "line 2 has a position")),
            (first.read_bytes().splitlines(keepends=True)[-1:] + lines, ("line 1 has a position",)),
            ([], ("empty",))):
        with altered(second, lambda _: b"".join(changed)):
            verify(1).says(second.name, *phrases)


@test
def frames_without_seals():
    """and its compressed frames or Avro blocks must be sound"""
    make_site("packed", "avro")
    unseal("packed")
    unseal("avro")
    packed, avro = receivers("packed")[0], receivers("avro")[0]
    with flipped(packed, -1):
        verify(1).says(packed.name, "frame is damaged")
    with altered(packed, lambda data: data[:-1]):
        verify(1).says(packed.name, "frame is cut short")
    data = avro.read_bytes()
    last_block = data.rindex(data[-16:], 0, -16) + 16
    for damage in (flipped(avro, -1), altered(avro, lambda data: data[:-20])):
        with damage:
            verify(1).says(avro.name, f"byte {last_block}:", "a block of the Avro container")
    for damage in (flipped(avro, 0), flipped(avro, 4), altered(avro, lambda data: data[:50])):
        with damage:
            verify(1).says(avro.name, "byte 0:", "the header")


@test
def checkpoints():
    """one bad copy of a checkpoint is a warning; two are a fault, and other engines are checked"""
    make_site("json", "packed", flags=[VETO])
    copies = sorted(STATE.glob("engines/json.*/checkpoint.?"))
    for path in copies:
        with flipped(path, 50):
            verify().says("warning", path.name, "damaged")
    with flipped(copies[0], 50), flipped(copies[1], 50):
        receivers("packed")[0].unlink()
        verify(2).says("both copies", "Put the file back")


@test
def stale_checkpoint():
    """a lost state is found, even when consumers have taken every receiver"""
    needs_attributes()
    make_site("json")
    for path in receivers("json"):
        path.unlink()
    shutil.rmtree(STATE)
    verify(1).says("older than the receivers")


@test
def retained():
    """a retained receiver that is damaged, cut or missing is found; the oldest may have gone"""
    make_site("json", capture=["--retpd=1", "--change-sequence=100", "--size=64K"])
    first, second, third, *_, last = receivers(STATE / "receivers")
    head_bytes, label_bytes = 141, 65
    with flipped(second, 300):
        verify(1).says(second.name, f"byte {head_bytes + label_bytes}:", "checksum")
    with altered(second, lambda data: data[:-1]):
        verify(1).says(second.name, "cut short")
    last.rename("moved")
    verify(1).says("more had been retained")
    os.rename("moved", last)
    second.unlink()
    verify(1).says(third.name, "does not follow")
    first.unlink()
    verify()


@test
def released_samples():
    """what each release stored passes, also once continued; damage to its records does not"""
    if sys.byteorder != "little":
        raise Skip("the samples' retained receivers are little-endian")
    home = pathlib.Path.cwd()
    for release in (ROOT / "t/samples").glob("[0-9]*"):
        os.chdir(shutil.copytree(release, home / release.name))
        verify()
        with (flipped(STATE / "source.IMS1.leaps", 30), flipped(STATE / "skips.json", 0),
              altered(pathlib.Path(CAB), lambda text: text.replace(b"SEGM ", b"SEGX "))):
            verify(3).says("source.IMS1.leaps", "skips.json", "notes.dbd")
        shutil.move("next", "logs")
        run_until_idle()
        verify()


@test
def other_code_pages():
    """JSON that a script has written in EBCDIC or Latin-1 is read as such, with or without seals"""
    simulate("--to=logs/", "--changes=100")
    create()
    script = weir("convert", *BANK, "--print-script").out.decode()
    for page in ("1047", "819"):
        options = f"OPTIONS APPLICATION ENCODING SCHEME = {page}, NAMESPACE 'café',"
        add(page, described=["--script", write(f"{page}.sqd", script.replace("OPTIONS", options))])
    run_until_idle()
    verify()
    unseal("1047")
    unseal("819")
    verify()
    with flipped(receivers("1047")[0], 0):
        verify(1).says("line 1 is not valid JSON")


main()
