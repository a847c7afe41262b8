#!/usr/bin/python3
"""--retpd: logstream receivers, and the replays that they serve."""

import os
import pathlib
import random
import re
import shutil
import struct
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import notedb
from imslog import SECOND, START, Log, frame
from notedb import note
from server import (CAB, Server, add, converted, create, delivered, display, engine, kill_until,
                    receivers, run_until_idle, source)
from simulation import BANK, bank_with_exit, simulate
from weirtest import EXAMPLES, SEED, equal, main, parse_json, parse_lines, test, weir, write

CHANGES = 3000
RETAINED = f"{CAB}.state/receivers"
SMALL = ("--size=256K", "--change-size=30K")
HEAD_BYTES, LABEL_BYTES = 141, 65


def make_site(*flags, days=7):
    """Returns what the logs hold."""
    simulate(f"--changes={CHANGES}", "--to=logs/", "--file-size=100K")
    create(f"--retpd={days}", *SMALL, *flags)
    return converted()


def retain_all(*flags, days=7):
    expected = make_site(*flags, days=days)
    add("first")
    run_until_idle("--ziip")
    return expected


def delete_releasable(members=("IMS1",)):
    paths = [path for member in members for path in source(member)["releasable"]]
    for path in paths:
        os.remove(path)
    return paths


def replayed(*flags, status=0):
    return weir("convert", *BANK, *flags, RETAINED, status=status)


def between(output, after, last=None):
    """The lines after one change's unit, up to the end of another's."""
    def unit(change):
        return change["position"].rsplit("-", 1)[0]

    pairs = zip(output.splitlines(keepends=True), map(unit, parse_lines(output)))
    return b"".join(line for line, u in pairs if u > unit(after) and (not last or u <= unit(last)))


def program(name, script):
    write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return f"./{name}"


@test
def later_engines():
    """with the logs deleted, engines added later give the same changes and positions, also for a
    database that no earlier engine described"""
    expected = make_site()
    other = re.sub(r"NAME=\w+", "NAME=OTHERS", (EXAMPLES / "bank.dbd").read_text(), count=1)
    add("first", described=[f"--dbd={write('other.dbd', other)}"])
    run_until_idle()
    equal(engine("first")["changes"], 0)
    for path in receivers("logs"):
        path.unlink()

    middle = parse_lines(expected)[CHANGES // 2]
    add("all")
    add("half", f"--from={middle['position']}")
    with Server() as server:
        server.wait_for_changes("all", CHANGES)
        server.wait_for_changes("half", CHANGES // 2 - 1)
    equal(delivered("all"), expected)
    equal(delivered("half").splitlines(), expected.splitlines()[CHANGES // 2 + 1:])


@test
def every_log_deleted():
    """if even the last log is deleted, capture goes on with the next one, and waits at a gap"""
    described = notedb.described()
    create("--retpd=1")
    add("files", described=described)
    log = Log()
    for text in "ABCD":
        log.commit(note(text))
        log.filler()
        write(f"{text}.log", frame(log.take()))

    def run_on(texts, status=0):
        for text in texts:
            shutil.copy(f"{text}.log", "logs")
        result = run_until_idle(status=status)
        for text in texts:
            os.remove(f"logs/{text}.log")
        return result

    for texts in ("A", "", "B", ""):
        run_on(texts)
    run_on("D", status=1).says("a gap remains")
    run_on("BCD")
    equal([c["after_image"]["text"] for c in parse_lines(delivered("files"))], list("ABCD"))
    equal(display()["totals"]["committed"], 4)

    log.unit().call(note("E"))
    log.filler()
    write("E.log", frame(log.take()))
    run_on("E")
    run_on("", status=1).says("still needs is gone")


@test
def start_inside_a_unit():
    """a new engine gets all of a unit that capture starts inside, though another member speaks first"""
    described = notedb.described()
    sources = {"IMS1": "logs/1", "IMS2": "logs/2"}
    create("--size=64K", sources=sources)
    add("first", described=described)
    run_until_idle()
    busy, quiet = Log(), Log("IMS2", clock=START + 60 * SECOND)
    unit = busy.unit()
    for number in range(5000):
        unit.call(note(f"{number}"))
    busy.filler(2000, size=20000)  # So that reading it again takes a while.
    unit.commit()
    quiet.filler()
    write("logs/1/a", frame(busy.take()))
    write("logs/2/a", frame(quiet.take()))
    kill_until(lambda: engine("first")["changes"] >= 200, "first")
    assert engine("first")["changes"] < 5000

    quiet.filler()
    write("logs/2/b", frame(quiet.take()))
    add("new", described=described)
    run_until_idle()
    for name in ("first", "new"):
        equal([c["seq"] for c in parse_lines(delivered(name))], list(range(1, 5001)), name)


@test
def late_units():
    """late units, small and split, are replayed with the positions that they were given"""
    described = notedb.described()
    create("--retpd=1", "--size=64K")
    add("first", described=described)
    prompt, tardy = Log(clock=START + 60 * SECOND), Log("IMS2")
    prompt.commit(note("A"))
    prompt.filler()
    write("logs/a", frame(prompt.take()))
    run_until_idle()
    tardy.commit(note("B"))
    tardy.commit(*(note(f"{number}") for number in range(200)))
    write("tardy/a", frame(tardy.take()))
    weir("modify", CAB, "--source=IMS2=tardy", "--accept-late")
    run_until_idle()
    expected = delivered("first")
    equal([c.get("late", False) for c in parse_lines(expected)], [False] + [True] * 201)

    add("new", described=described)
    run_until_idle()
    equal(delivered("new"), expected)
    equal(weir("convert", *described, RETAINED).out, expected)


@test
def logs_go_sooner():
    """logs are releasable though an engine is behind, and receivers stay until it has caught up"""
    expected = make_site(days=0)
    add("fast")
    add("slow", "--max-rate=10")
    with Server() as server:
        server.wait_for(lambda: display()["retention"]["position"] ==
                        parse_lines(expected.splitlines()[-1])[0]["position"], "retention")
        server.wait_for_changes("fast", CHANGES)
    assert engine("slow")["changes"] < CHANGES // 2
    assert delete_releasable() and len(os.listdir("logs")) <= 2
    assert len(receivers(RETAINED)) > 2

    weir("modify", CAB, "--engine=slow", "--unset=max-rate")
    with Server() as server:
        server.wait_for_changes("slow", CHANGES)
        server.wait_for(lambda: not receivers(RETAINED), "the receivers to be deleted")
    equal(delivered("slow"), expected)


@test
def days():
    """receivers are deleted after DAYS, and a --from before the oldest is refused"""
    expected = retain_all(days=2)
    chain = receivers(RETAINED)
    for path, age_days in zip(chain, (3, 2.1, 1.9)):
        os.utime(path, (time.time() - age_days * 86400,) * 2)
    run_until_idle()
    equal(receivers(RETAINED), chain[2:])
    rest = replayed().out
    assert rest and expected.endswith(rest) and rest != expected
    replayed(f"--from={parse_lines(expected)[0]['position']}", status=1).says("do not reach back")
    add("new")
    run_until_idle()
    equal(delivered("new"), rest)


@test
def replay_while_running():
    """a replay of a period equals that period of the original output, while the server runs"""
    expected = make_site("--change-size=150K")
    changes = parse_lines(expected)
    add("files")
    with Server() as server:
        server.wait_for(lambda: display()["retention"]["position"] == changes[-1]["position"], "all")
        server.kill()
    with Server() as server:
        server.wait_for_changes("files", CHANGES)
        assert receivers(RETAINED)[-1].suffix == ".open"
        equal(replayed().out, delivered("files"))
        dice = random.Random(SEED)
        for _ in range(5):
            after, last = (changes[i] for i in sorted(dice.sample(range(CHANGES), 2)))
            equal(replayed(f"--from={after['position']}", f"--until={last['position']}").out,
                  between(expected, after, last))
            period = (f"--from={after['timestamp']}", f"--until={changes[-9]['timestamp']}")
            if after["timestamp"] < changes[-9]["timestamp"]:
                equal(replayed(*period).out, converted(*period))
        equal(display()["state"], "started")


@test
def chain_and_exits():
    """the logstream's chain has the flags of any other, and each receiver names the previous"""
    noting = program("a note;", 'echo "$1 $(basename "$2") $3" >>calls')
    make_site(f"--post-change-exit={noting}", "--change-size=1G")
    add("files")
    weir("modify", CAB, "--pre-change-exit=" + program("gate", "test -e open"))
    with Server() as server:
        server.wait_for(lambda: display()["retention"]["position"], "a block")
        server.verb("change-receiver", status=1).says("the logstream kept its receiver")
        write("open", "")
        server.verb("switch")
        equal(pathlib.Path("calls").read_text(), "C2 logstream.0000000001.rcv switch\n")
    weir("create", "other.cab", "--source=A=logs", "--change-size=1M", status=2).says("--retpd")


@test
def inspect():
    """inspect shows each receiver's previous one and its changes, and zstd accepts them"""
    retain_all()
    chain = receivers(RETAINED)
    shown = parse_json(weir("inspect", "--json", RETAINED).out)["receivers"]
    equal([r["previous"] for r in shown], [None] + [path.name for path in chain[:-1]])
    equal(sum(r["changes"] for r in shown), CHANGES)
    assert chain[0].name.encode() in weir("inspect", chain[1]).out
    assert b"IMS1" not in weir("inspect", "--report", RETAINED).out
    subprocess.run(["zstd", "-tq", *chain], check=True)


@test
def holes():
    """a missing, cut or damaged receiver stops a replay, unless that starts after it"""
    expected = retain_all()
    chain = receivers(RETAINED)
    whole = chain[1].read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]
               for at in (30, HEAD_BYTES + 20, len(whole) - 20)]
    for contents, cause in [(whole[:-1], "cut short"), (whole[:HEAD_BYTES], "chain is broken"),
                            *((each, "checksum") for each in flipped), (None, "is missing")]:
        chain[1].unlink() if contents is None else chain[1].write_bytes(contents)
        result = replayed(status=1)
        result.says(cause)
        assert result.out and expected.startswith(result.out)
        late = parse_lines(expected)[-100]
        equal(replayed(f"--from={late['position']}").out, between(expected, late))
    add("new")
    run_until_idle(status=1).says("a receiver is missing")


@test
def receivers_of_two_cabs():
    """a receiver that is given twice is read once, but another cab's of that number is refused"""
    for seed, cab in enumerate("ab", 1):
        simulate("--changes=50", f"--seed={seed}", f"--to={cab}-logs/")
        create("--retpd=1", sources={"IMS1": f"{cab}-logs"}, cab=cab)
        add(f"{cab}-out", cab=cab)
        run_until_idle(cab=cab)
    equal(weir("convert", *BANK, "a.state/receivers", "a.state/receivers").out, delivered("a-out"))
    for flags in ([], ["--from=2026-01-05T09:00:00.02Z"]):
        weir("convert", *BANK, *flags, "a.state/receivers", "b.state/receivers", status=1).says(
            "two different receivers have the number 1")


def stored_frame(data):
    """A zstd frame of one raw block, with no checksum (RFC 8878)."""
    return (struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data)) +
            (len(data) << 3 | 1).to_bytes(3, "little") + data)


@test
def malformed_blocks():
    """a block with a wrong structure is refused, though its frame is valid"""
    expected = retain_all("--change-size=1")
    path = receivers(RETAINED)[0]
    whole = path.read_bytes()
    notes = whole[:HEAD_BYTES + LABEL_BYTES]
    block = subprocess.run(["zstd", "-dc", path], check=True, capture_output=True).stdout
    unit = block.index(b"IMS1", 16 + 48 + 104) - 8

    def convert_with(data, status):
        # The label gives the frame's length, so the file may be longer but is then not read on.
        frame = stored_frame(data)
        path.write_bytes(notes + struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame)
        until = parse_lines(expected)[0]["position"]
        return weir("convert", *BANK, f"--until={until}", path, status=status)

    assert expected.startswith(convert_with(block, 0).out or b"nothing")
    change = unit + 72
    for at in (8, unit + 8, unit + 56, unit + 60, change, change + 4, change + 32, change + 40):
        convert_with(block[:at] + b"\x22\xff\xff\x7f" + block[at + 4:], 1).says("malformed")
    # A member's name with more after its padding, which would be written into the position.
    convert_with(block.replace(b"IMS1\0\0\0", b'IMS1\0\0"'), 1).says("malformed")


@test
def paths_are_kept():
    """changes that carry their ancestors are replayed as they were first delivered"""
    described = bank_with_exit("EXIT=(*,KEY,DATA,PATH,(CASCADE,KEY,DATA,PATH),LOG)")
    simulate("--changes=300", "--to=logs/", described=described)
    create("--retpd=7")
    add("first", described=described)
    run_until_idle()
    assert any(change.get("path") for change in parse_lines(delivered("first")))
    equal(weir("convert", *described, RETAINED).out, converted(described=described))


@test
def cut_inside_a_unit():
    """a receiver that is cut between the blocks of one unit gives none of it, and is named"""
    simulate("--changes=500", "--unit-size=500", "--regions=1", "--aborts=0", "--to=logs/")
    create("--retpd=7", "--size=64K")
    add("first")
    run_until_idle()
    path, = receivers(RETAINED)
    data, end = path.read_bytes(), HEAD_BYTES
    for _ in range(3):  # A label, a skippable frame with the length, and a frame of that length.
        end += LABEL_BYTES + 12 + struct.unpack_from("<I", data, end + LABEL_BYTES + 8)[0]
    assert end < len(data)
    path.unlink()  # With its seal, as in a copy.
    path.write_bytes(data[:end])
    equal(replayed(status=1).says(path.name, "cut short, inside a unit").out, b"")
    assert b"cut short, inside a unit" in weir("inspect", RETAINED, status=1).out
    weir("verify", CAB, status=1).says(f"byte {end}: the receiver is cut short, inside a unit")


@test
def turned_on_later():
    """retention starts where capture is, and an engine from before that reads the logs"""
    expected = make_site()
    logs = receivers("logs")
    os.mkdir("later")

    def run_with(count):
        for path in logs:
            here, away = path, pathlib.Path("later", path.name)
            wanted, other = (here, away) if path in logs[:count] else (away, here)
            if other.exists():
                other.rename(wanted)
        run_until_idle()

    add("first")
    run_with(1)
    weir("modify", CAB, "--unset=retpd")
    run_with(2)
    equal(display()["retention"], None)
    before = engine("first")["changes"]
    weir("modify", CAB, "--retpd=1")
    run_with(len(logs))
    replayed(status=1).says("the chain is broken")
    equal(replayed(f"--from={display()['retention']['after']}").out.splitlines(),
          expected.splitlines()[before:])
    add("early", f"--from={parse_lines(expected)[0]['position']}")
    equal(source()["releasable"], [])
    run_until_idle()
    equal(delivered("early").splitlines(), expected.splitlines()[1:])


@test
def fails_alone():
    """if retention fails the engines go on, the logs are kept, and it catches up at the next start"""
    expected = make_site()
    add("files")
    write(RETAINED, "in the way")
    run_until_idle(status=1).says("retention failed")
    equal(delivered("files"), expected)
    assert display()["retention"]["error"] and not source()["releasable"]
    os.remove(RETAINED)
    add("new")
    run_until_idle()
    equal((replayed().out, delivered("new")), (expected, expected))


@test
def kills():
    """through kill -9, with split units, two members and logs deleted as soon as allowed, the
    receivers and every engine have each change once"""
    members = {name: f"logs/{name}" for name in ("IMS1", "IMS2")}
    simulate("--changes=20000", "--members=2", "--unit-size=40", "--file-size=200K", "--to=logs/")
    expected = converted(sources=members)
    create("--retpd=7", "--size=64K", "--change-size=50K", sources=members)
    add("fast", "--max-rate=15000")
    add("slow", "--max-rate=4000")
    for name in members:
        weir("stop", CAB, f"--source={name}")
    dice = random.Random(SEED)
    for number in range(40):
        if number == 25:
            add("late")
        server = Server(*dice.choice([[], ["--ziip"]]))
        if number % 10 == 9:  # On a slow machine, all the other kills may come before it begins.
            server.wait_for_changes("fast", 200 * number)
        time.sleep(dice.uniform(0.01, 0.1))
        assert server.kill(), server.log
        delete_releasable(members)
    assert "error" not in server.log, server.log
    for name in ("fast", "slow"):
        weir("modify", CAB, f"--engine={name}", "--unset=max-rate")
    run_until_idle()
    equal(replayed().out, expected)
    for name in ("fast", "slow", "late"):
        equal(delivered(name), expected, name)


@test
def unreadable_oldest_receiver():
    """a new engine stops at an oldest receiver that it cannot open, or that is damaged"""
    expected = retain_all()
    oldest = receivers(RETAINED)[0]
    oldest.rename("aside")
    oldest.symlink_to(oldest.name)
    add("late")
    run_until_idle(status=1).says(oldest.name, "symbolic links")
    oldest.unlink()
    oldest.write_bytes(pathlib.Path("aside").read_bytes().replace(b"RCVR", b"RCVR?", 1))
    run_until_idle(status=1).says(oldest.name)
    pathlib.Path("aside").replace(oldest)
    run_until_idle()
    equal(delivered("late"), expected)


main()
