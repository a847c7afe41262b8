#!/usr/bin/python3
"""The exit's spool as a source: real programs, the real server, and real kills."""

import decimal
import os
import pathlib
import shutil
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import server
from server import Server
from simulation import BANK, BANK_COPYBOOKS, simulate
from spooling import (DONE, LIBRARY, build_teller, buyer, finish, make_spool, record, run_caller, shop,
                      spool_files, start_caller, start_teller)
from weirtest import (BUILD, EXAMPLES, ROOT, TIMEOUT_SECONDS, WEIR, Result, Skip, equal, main,
                      parse_json, parse_lines, test, weir)

REHOSTED = [f"--dbd={EXAMPLES / 'rehosted.dbd'}", *BANK_COPYBOOKS]
SECTOR = 4096
SLOTS = (SECTOR, 3 * SECTOR)
SLOTS_END = 5 * SECTOR
KEEPER, ALICE, BOB, GROUP = range(61001, 61005)


def make_site(described, *spool_flags, **other_sources):
    make_spool(described, *spool_flags)
    server.create(sources={"EXIT": "spool", **other_sources})
    server.add("out", described=described)


def delivered():
    found = parse_lines(server.delivered("out"))
    positions = [change["position"] for change in found]
    equal(positions, sorted(set(positions)), "positions")
    return found


def keys(changes):
    return [change["after_image"]["buyerid"] for change in changes]


def units(*names):
    return [line for name in names for line in (buyer(name), buyer(name), "commit")]


def twice(*names):
    return [name for name in names for _ in range(2)]


def teller_units(customer):
    """What teller.cob commits for a customer, as `outline` shows it."""
    card = f"{customer:08}00000001"
    paid = decimal.Decimal("125.50")
    return [[("I", "CUSTOMER", "Okafor"), ("I", "ACCOUNT", 0), ("I", "CARD", card)],
            [("U", "ACCOUNT", paid)],
            [("D", "CARD", card), ("D", "ACCOUNT", paid)]]


def outline(change):
    image = change.get("after_image") or change["before_image"]
    assert "invalid" not in change, change
    telling = {"CUSTOMER": lambda: image["cust_person"]["last_name"],
               "ACCOUNT": lambda: image["acct_balance"], "CARD": lambda: image["card_number"]}
    return change["change_op"], change["object_name"], telling[change["object_name"]]()


def customer_of(change):
    return change.get("parent_key", {}).get("customer", change.get("after_image"))["cust_id"]


@test
def cobol_program():
    """the server delivers exactly the committed work of a COBOL program, spooled while it was down"""
    build_teller()
    make_site(REHOSTED)
    finish(start_teller(7, 8))
    server.run_until_idle()
    found = delivered()
    equal([outline(change) for change in found],
          [change for customer in (7, 8) for unit in teller_units(customer) for change in unit])
    equal([change["seq"] for change in found], [1, 2, 3, 1, 1, 2] * 2)
    equal([change.get("cascade", False) for change in found[:6]], [False] * 4 + [True, False])
    equal(found[3]["before_image"]["acct_balance"], 0)
    equal(found[4]["parent_key"], {"customer": {"cust_id": 7}, "account": {"acct_number": 7}})
    equal(server.delivered("out"), server.converted(sources={"EXIT": "spool"}, described=REHOSTED))
    report = parse_json(weir("inspect", "--json", "spool").out)["log"]
    equal((report["units"]["committed"], report["changes"]["committed"]), (6, 12))


@test
def eight_cobol_programs():
    """eight COBOL programs, two of them killed, and the server killed too, lose and double nothing"""
    build_teller()
    make_site(REHOSTED, "--change-size=32K")
    with Server() as first:
        tellers = [start_teller(n * 100_000, n * 100_000 + (99_999 if n < 2 else 39))
                   for n in range(8)]
        first.wait_for_changes("out", 300)
        first.kill()
    with Server() as running:
        told = []
        for teller in tellers[:2]:
            told.append(os.read(teller.stdout.fileno(), 1 << 20).count(b"\n"))
            teller.kill()
        told = [count + finish(teller, -signal.SIGKILL).out.count(b"\n")
                for count, teller in zip(told, tellers)]
        equal([finish(teller).out.count(b"\n") for teller in tellers[2:]], [120] * 6)
        finish(start_teller(800_000, 800_000))
        running.wait_for(lambda: b'"cust_id":800000' in server.delivered("out"), "the last program")
    server.run_until_idle()
    found = delivered()
    for n, count in enumerate([*told, *[120] * 6, 3]):
        expected = [unit for i in range(count // 3 + 1) for unit in teller_units(n * 100_000 + i)]
        own = [outline(change) for change in found if customer_of(change) // 100_000 == n]
        # A killed program may have committed once more than it lived to tell.
        assert own in [sum(expected[:done], []) for done in (count, count + (n < 2))], n


@test
def killed_inside_commits():
    """of eight programs, those killed with the lock, at each step, leave whole units or none"""
    make_site(shop(), "--change-size=4K")
    fates = {"A": "write", "B": "sync", "C": "mark", "D": "rename"}
    names = {program: [f"{program}{n:03}" for n in range(999 if program == "D" else 30)]
             for program in "ABCDEFGH"}
    with Server() as running:
        callers = {program: start_caller([
            *units(*own[:10]), f"fault {fates.get(program, 'never')} kill", *units(*own[10:])])
            for program, own in names.items()}
        told = {program: len(finish(caller, -signal.SIGKILL if program in fates else 0).codes) // 3
                for program, caller in callers.items()}
        record(*units("LAST"))
        running.wait_for(lambda: b"LAST" in server.delivered("out"), "the last unit")
    found = keys(delivered())
    for program, own in names.items():
        # B and C may also have died earlier in a commit, as it started a new file.
        allowed = (0, 1) if program in "BC" else (0,)
        assert [key for key in found if key[0] == program] in \
            [twice(*own[:told[program] + more]) for more in allowed], program
    equal([told[program] for program in "ABCEFGH"], [10] * 3 + [30] * 4)


@test
def last_program_killed():
    """with no program left to mend the spool, the server and convert agree on an interrupted commit"""
    described = shop()
    make_site(described)
    record(*units("GOOD"))
    expected = twice("GOOD")
    with Server() as running:
        for point, name in (("write", "TORN"), ("sync", "SYNC"), ("mark", "MARK")):
            running.verb("pause")
            run_caller([f"fault {point} kill", *units(name)], status=-signal.SIGKILL)
            expected += twice(name) if point != "write" else []
            equal(keys(weir("convert", *described, "spool").changes), expected)
            running.verb("resume")
            running.wait_for_changes("out", len(expected))
    equal(keys(delivered()), expected)


@test
def not_before_durable():
    """a unit that is written but not yet synced is not delivered, and does not hang the server"""
    described = shop()
    make_site(described)
    with Server() as running:
        record(*units("OPEN"))
        running.wait_for_changes("out", 2)  # A server that is still starting waits for a commit.
        caller = start_caller([*units("EARL"), "fault sync stop", *units("LATE")])
        os.waitpid(caller.pid, os.WUNTRACED)
        try:
            running.wait_for_changes("out", 4)
            assert "LATE".encode("cp037") in spool_files()[0].read_bytes()
            equal(keys(weir("convert", *described, "spool").changes), twice("OPEN", "EARL"))
            running.verb("stop")
            equal(keys(delivered()), twice("OPEN", "EARL"))
            running.verb("start")
        finally:
            caller.send_signal(signal.SIGCONT)
        equal(set(finish(caller).codes), {DONE})
        running.wait_for_changes("out", 6)
    equal(keys(delivered()), twice("OPEN", "EARL", "LATE"))


def garbled(contents, *offsets):
    contents = bytearray(contents)
    for at in offsets:
        contents[at:at + SECTOR] = b"\xA5" * len(contents[at:at + SECTOR])
    return contents


@test
def power_cut():
    """a power cut that garbles the last sector, and garbles or takes the notice, loses nothing"""
    described = shop()
    make_site(described)
    [file] = spool_files()
    names = []
    for name in ("LOST", "TORN", "TAIL"):
        before = file.read_bytes()
        record(*units(name))
        names.append(name)
        after = garbled(file.read_bytes(), SLOTS_END)
        [notice] = [at for at in SLOTS if after[at + 15] == 2]
        if name == "LOST":
            server.run_until_idle()
            after[notice:notice + SECTOR] = before[notice:notice + SECTOR]
            after += bytes(300) + b"rubbish"
        file.write_bytes(garbled(after, notice) if name == "TORN" else after)
        equal(keys(weir("convert", *described, "spool").changes), twice(*names))
        server.run_until_idle()
        equal(keys(delivered()), twice(*names))
        equal(keys(weir("convert", *described, "-", stdin=file.read_bytes()).changes), twice(*names))


@test
def upgrade():
    """the server leaves a spool of version 1 to the old exit, and follows the new exit's upgrade"""
    shutil.copytree(ROOT / "t/samples/0.1.0/spool", "spool")
    [file] = spool_files()
    old_size = file.stat().st_size
    server.create(sources={"EXIT": "spool", "IMS1": "logs"})
    server.add("out", described=[*shop(), *BANK])
    count = 1 + simulate("--to=logs/a.slds", "--changes=50", "--start=2090-01-01").committed_changes
    with Server() as running:
        running.wait_for_changes("out", count)
        assert file.stat().st_size > old_size, "no tick"
        equal(file.read_bytes()[7], 1, "versions")
        running.verb("stop", "--source=IMS1")
        record(*units("NEW1"))
        running.wait_for_changes("out", count + 2)
    equal(file.read_bytes()[7], 2, "versions")
    record(*units("NEW2"))
    server.run_until_idle()
    equal(keys(change for change in delivered() if change["object_name"] == "BUYER"),
          ["ANNE", *twice("NEW1", "NEW2")])


@test
def idle_spool():
    """an idle spool lets another member through, and its next commit follows even a fast clock"""
    described = [*shop(), *BANK]
    make_site(described, IMS1="logs")
    count = simulate("--to=logs/a.slds", "--changes=500", "--start=2090-01-01").committed_changes
    server.run_until_idle()
    equal(len(delivered()), count)

    record(*units("LATE"))
    with Server() as running:
        running.verb("stop", "--source=IMS1")
        running.wait_for_changes("out", count + 2)
    equal(keys(delivered()[count:]), twice("LATE"))


@test
def two_spools():
    """two spools merge in commit order, neither waits for the other, and at rest nothing is written"""
    described = shop()
    make_spool(described, folder="other")
    make_site(described, OTHER="other")
    names = [f"N{n:03}" for n in range(6)]
    with Server() as running:
        for n, name in enumerate(names):
            record(*units(name), env={"WEIR_SPOOL": "other" if n % 3 else "spool"})
            running.wait_for_changes("out", 2 * n + 2)
    stored = [file.read_bytes() for file in spool_files() + spool_files("other")]
    server.run_until_idle()
    equal([file.read_bytes() for file in spool_files() + spool_files("other")], stored)
    equal(keys(delivered()), twice(*names))


@test
def files_are_released():
    """full files become releasable, and capture goes on without them"""
    make_site(shop(), "--change-size=2K")
    names = [f"N{n:03}" for n in range(40)]
    record(*units(*names[:20]))
    server.run_until_idle()
    releasable = server.source("EXIT")["releasable"]
    assert len(releasable) > 2
    equal(sorted(pathlib.Path(path).name for path in releasable),
          [file.name for file in spool_files()[:-1]])
    for path in releasable:
        os.remove(path)
    record(*units(*names[20:]))
    server.run_until_idle()
    equal(keys(delivered()), twice(*names))


@test
def files_take_after_folder():
    """spool files are open to the folder's group, whatever a program's umask, and never to others"""
    os.mkdir("spool")
    os.chmod("spool", 0o775)
    make_spool(shop(), "--change-size=1K")
    record(*units("ONE1", "TWO2", "MORE", "LAST"), umask=0o077)
    assert len(spool_files()) > 1
    equal({file.stat().st_mode & 0o777 for file in pathlib.Path("spool").iterdir()}, {0o660})


def as_user(user, *words, stdin=""):
    """Each has a group of their own, and one in common."""
    return Result(subprocess.run(words, input=stdin.encode(), capture_output=True, check=False, user=user,
                                 group=user, extra_groups=[GROUP], timeout=TIMEOUT_SECONDS,
                                 env={**os.environ, "WEIR_SPOOL": "spool", "GCOV_PREFIX": f"counts/{user}"}))


def share_spool(mode, group=GROUP):
    """The server's user makes it. Gives what `weir spool` said."""
    if os.geteuid() != 0:
        raise Skip("only root can act as other users")
    for program in WEIR, LIBRARY, BUILD / "t/bin/exit_caller":
        shutil.copy(program, ".")
    os.mkdir("spool")
    os.chown("spool", KEEPER, group)
    os.chmod("spool", mode)
    os.mkdir("counts")  # Of a coverage build, which complains if it cannot save them.
    os.chmod("counts", 0o777)
    os.chown(".", KEEPER, GROUP)
    os.chmod(".", 0o750)
    made = as_user(KEEPER, "./weir", "spool", "spool", *shop(), "--change-size=1K")
    equal(made.status, 0, made.err)
    return made


def commit_as(user, *names):
    return as_user(user, "./exit_caller", f"./{LIBRARY.name}", "SQDICDCL",
                   stdin="\n".join(units(*names)) + "\n")


@test
def several_users():
    """with the manual's folder, programs of two users and the server of a third share a spool"""
    equal(share_spool(0o2770).err, "")
    names = [f"N{n:03}" for n in range(8)]
    equal((commit_as(ALICE, *names[:4]).err, commit_as(BOB, *names[4:]).err), ("", ""))
    equal({file.stat().st_uid for file in spool_files()}, {KEEPER, ALICE, BOB})
    for verb, *flags in (["create", "--source=APP=spool"], ["add", "--engine=out", *shop(), "--to=out/"],
                         ["run", "--until-idle"]):
        done = as_user(KEEPER, "./weir", verb, server.CAB, *flags)
        equal(done.status, 0, done.err)
    equal(keys(delivered()), twice(*names))


@test
def folder_like_tmp():
    """a folder that is open to all gets a warning, and a user whom it shuts out is told the remedy"""
    share_spool(0o1777, group=0).says("anyone may write", "sticky")
    commit_as(ALICE, "ONE1").says("Permission denied", "chgrp -R GROUP", "chmod -R g+rw")


@test
def sticky_folder():
    """a user who may not replace another's file is told that the sticky bit is why"""
    share_spool(0o3770).says("sticky")
    equal(commit_as(ALICE, "ONE1").err, "")
    as_user(BOB, "./weir", "spool", "spool", *shop(), "--change-size=2K").says("not permitted", "chmod -t")


@test
def damage():
    """a changed byte, a cut file and a later version are refused after a correct prefix"""
    described = shop()
    make_spool(described)
    record(*units("GOOD"))
    [file] = spool_files()
    first_bytes = file.stat().st_size
    record(*[buyer("HURT")] * 40, "commit")  # The last sector has a copy, so go past it.
    whole = file.read_bytes()
    changed = whole[:SLOTS_END] + whole[SLOTS_END:].replace(
        "HURTnote".encode("cp037"), "HURTnots".encode("cp037"), 1)
    for contents, message, prefix in [
            (changed, f"byte {first_bytes}: a record of the spool has a wrong checksum", ["GOOD"]),
            (whole[:first_bytes], "the file is cut", ["GOOD"]),
            (whole[:7] + b"\x03" + whole[8:], "has version 3", []),
            (garbled(whole, *SLOTS), "header of the spool file is damaged", []),
            (whole[:30] + b"\xff" + whole[31:], "header of the spool file is damaged", [])]:
        file.write_bytes(contents)
        equal(keys(weir("convert", *described, "spool", status=1).says(message).changes),
              twice(*prefix))
    equal(keys(weir("convert", *described, "-", stdin=whole).changes), twice("GOOD") + ["HURT"] * 40)
    weir("convert", *described, "-", stdin=changed, status=1).says("wrong checksum")
    file.write_bytes(changed)
    assert b"wrong checksum" in weir("inspect", "spool", status=1).out


main()
