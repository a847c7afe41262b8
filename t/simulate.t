#!/usr/bin/python3
"""weir simulate, judged by the model's reading of the bytes that it writes."""

import collections
import os
import pathlib
import resource
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import layouts
import model
from simulation import BANK, bank_with_exit, simulate, summary
from weirtest import SANITIZED, SEED, WEIR, Skip, equal, main, test, wait_for, weir, write


def contents(path):
    return pathlib.Path(path).read_bytes()


def logged_changes(path):
    return [change for unit in model.merged_units(path) for change in unit.changes]


@test
def seed():
    """The same seed gives the same bytes, and another seed other ones"""
    for name, number in (("a", SEED), ("b", SEED), ("c", SEED + 1)):
        simulate("--seed", number, "--to", name)
    assert contents("a") == contents("b") != contents("c")
    equal(weir("simulate", *BANK, "--seed", SEED, "--to", "-").out, contents("a"))


@test
def defaults():
    """With no options, a small log has every kind of change and record, and no invalid field"""
    counts = simulate("--to", "log")
    changes = model.expected("log")
    equal((len(changes), counts.committed_changes), (1000, 1000))
    equal(len({change["uow"] for change in changes}), counts.committed_units)
    equal(len({(change["object_name"], change["change_op"]) for change in changes}), 4 * 3)
    assert any("cascade" in change for change in changes)
    assert not any(change.get("before_image") == change.get("after_image") for change in changes)
    assert not any("invalid" in change for change in changes)

    records = list(model.log("log"))
    kinds = {record[4:6].hex() for record in records}
    assert kinds >= {"9904", "9930", "9934", "3730", "3801", "5937", "5611", "5050"}, kinds
    equal({record[32] & 0xC0 for record in records if record[4:6] == b"\x99\x04"} - {0},
          {0x40, 0x80, 0xC0}, "pieces of calls")
    equal([model.number(record[-8:]) for record in records], list(range(1, len(records) + 1)))


@test
def counts():
    """The summary's counts of undone work are those in the log"""
    counts = simulate("--seed", SEED, "--to", "log", "--aborts", 30, "--savepoints", 30,
                      "--split", 0)
    calls = [r for r in model.log("log") if r[4:6] == b"\x99\x04"]
    logged = sum(len(model.changes_of_call(r[model.elements_start(r):-16], 0)) for r in calls)
    equal(counts.aborted_changes, logged - len(logged_changes("log")))
    equal(counts.aborted_units, len({r[8:24] for r in calls}) - counts.committed_units)


@test
def consistent():
    """Applied in order, changes never update or delete a missing row, nor insert one twice"""
    for number, flags in enumerate((
            ["--aborts", 40, "--savepoints", 60, "--regions", 20, "--mix", "3:3:3"],
            ["--unit-size", 700, "--aborts", 50, "--savepoints", 100],
            ["--members", 3], ["--members", 3, "--clock", "back"],
            ["--members", 3, "--clock", "ties"], ["--mix", "0:0:1"])):
        simulate("--seed", SEED + number, "--changes", 2000, "--other", 0, "--to", f"{number}/",
                 *flags)
        model.apply(model.expected(model.members(f"{number}") if "--members" in flags
                                   else f"{number}"))


@test
def unload():
    """The log goes on from the rows of the unload, at the time that the summary gives"""
    counts = simulate("--seed", SEED, "--to", "log", "--unload", "unload", "--roots", 400,
                      "--mix", "1:8:1", "--start", "2030-03-04T05:06:07Z")
    rows = [model.describe(row, layouts.BANK) for row in model.unloaded("unload")]
    changes = model.expected("log")
    equal(sum(row["object_name"] == "CUSTOMER" for row in rows), 400)
    equal(counts.from_time, "2030-03-04T05:06:07.000000Z")
    equal(model.timestamp(model.number(next(model.log("log"))[-16:-8])), counts.from_time)
    model.apply(rows + changes)
    assert changes[0]["timestamp"] > counts.from_time


@test
def extract():
    """One segment type can be chosen, and an extract holds the same segments as the log"""
    simulate("--seed", SEED, "--to", "log", "--segment", "card", "--mix", "1:0:0",
             "--unit-size", 10, "--aborts", 20, "--extract", "flat")
    flat = contents("flat")
    changes = logged_changes("log")
    equal({(change.segment, change.function) for change in changes}, {("CARD", "ISRT")})
    equal(sorted(flat[at:at + 50] for at in range(0, len(flat), 50)),
          sorted(change.data for change in changes))
    equal({len(unit.changes) for unit in model.merged_units("log")} - {0}, {10})


@test
def values():
    """Values vary and suit their fields; invalid and accented ones come as often as asked"""
    simulate("--seed", SEED, "--to", "log", "--segment", "CARD", "--mix", "1:0:0",
             "--invalid", 20, "--accents", 50)
    cards = [change["after_image"] for change in model.expected("log")]
    for card in cards:
        digits = [int(digit) for digit in card["card_number"]]
        assert (sum(digits[1::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[::2])) % 10 == 0
        assert card["card_expiry_date"] is None or 1 <= card["card_expiry_date"] % 100 <= 12
    assert len({card["card_daily_limit"] for card in cards}) > 300
    assert 130 < sum(card["card_daily_limit"] is None for card in cards) < 270
    assert 400 < sum(not card["card_holder_name"].isascii() for card in cards) < 600


@test
def share():
    """Other records make up the share that is asked for"""
    for percent in (0, 50, 95):
        simulate("--to", "log", "--other", percent, "--changes", 500)
        sizes = collections.Counter()
        for record in model.log("log"):
            sizes[record[4] == 0x99] += len(record)
        # Commit records are needed, and so are not part of that share.
        assert percent <= 100 * sizes[False] / sizes.total() < percent + (100 - percent) / 8


@test
def exit_options():
    """Each segment is logged as its EXIT= asks"""
    def changes(options):
        simulate("--to", "log", "--mix", "2:1:1", described=bank_with_exit(options))
        return logged_changes("log")

    equal({c.function for c in changes("EXIT=(*,NODLET,(NOCASCADE),LOG)")}, {"ISRT", "REPL"})
    equal({c.before for c in changes("EXIT=(*,NOBEFORE)")}, {None})
    equal({c.data is None for c in changes("EXIT=(*,NODATA)") if c.function != "CASC"}, {True})
    equal({c.key for c in changes("EXIT=(*,NOKEY,(CASCADE,NOKEY))")}, {b""})
    cards = [c for c in changes("EXIT=(*,PATH)") if c.segment == "CARD"]
    equal({(c.function == "CASC", *c.path) for c in cards},
          {(False, "CUSTOMER", "ACCOUNT"), (True,)})
    equal(len(changes("EXIT=((EXITA,LOG),(EXITB),(EXITC,LOG))")), 2 * 1000)


@test
def no_exit():
    """A database that IMS would not log is simulated all the same, with a warning"""
    weir("simulate", *bank_with_exit("PASSWD=NO"), "--to", "log").says("warning", "EXIT=(*,LOG)")
    equal(len(model.expected("log")), 1000)


@test
def scarce_keys():
    """A database with fewer keys than programs still gets its changes, and no key twice"""
    write("tiny.dbd", " DBD NAME=TINY,ACCESS=HDAM,EXIT=(*,LOG)\n SEGM NAME=TOP,BYTES=9\n"
                      " FIELD NAME=(K,SEQ,U),START=1,BYTES=1\n SEGM NAME=SUB,PARENT=TOP,BYTES=9\n"
                      " FIELD NAME=(K,SEQ,U),START=1,BYTES=1\n DBDGEN\n END\n")
    layout = layouts.Group(("k", layouts.Zoned(1)), ("amount", layouts.Zoned(8)))
    top = layouts.Segment("TOP", None, ("k",), layout)
    tiny = layouts.Database("TINY", top, layouts.Segment("SUB", top, ("k",), layout))
    write("row.cpy", layout.copybook("ROW"))
    simulate("--seed", SEED, "--to", "log", "--regions", 30, "--changes", 2000,
             described=["--dbd=tiny.dbd", "--copybook=TOP=row.cpy", "--copybook=SUB=row.cpy"])
    changes = model.expected("log", database=tiny)
    equal(len(changes), 2000)
    model.apply(changes, tiny)


@test
def large_unit():
    """A unit of a million changes is written in little memory"""
    if SANITIZED:
        raise Skip("a sanitizer needs more address space")
    limit = 128 << 20  # Of address space, libraries included. The log is over twice that.
    done = subprocess.run(
        [WEIR, "simulate", *BANK, "--to=/dev/null", "--changes=1000000", "--unit-size=1000000",
         "--aborts=0", "--other=0"], capture_output=True, text=True, check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    counts = summary(done.stderr)
    equal((counts.committed_units, counts.committed_changes), (1, 1000000))


@test
def rate():
    """At a rate, files keep arriving until a signal, which leaves a whole log and its summary"""
    with subprocess.Popen([WEIR, "simulate", *BANK, "--to=logs/", "--rate=2000", "--file-size=50K",
                           "--framing=bdw"], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: os.path.exists("logs/IMS1.000004.slds"), "a fourth file")
        finally:
            process.send_signal(signal.SIGTERM)
        counts = summary(process.communicate()[1])
    equal(process.returncode, 0)
    changes = model.expected("logs", "bdw")
    equal(len(changes), counts.committed_changes)
    model.apply(changes)
    first, *_, last = (model.number(r[-16:-8]) >> 12 for r in model.log("logs", "bdw"))
    assert len(changes) <= 2000 * (last - first) / 1e6 + 50, "it wrote faster than the rate"


@test
def refusals():
    """Flags that make no sense are refused by name, and earlier logs are never mixed with"""
    weir("simulate", *BANK, status=2).says("--to")
    weir("simulate", "--to=log", status=2).says("--dbd")
    for flags, phrase in ((["--mix=1:2"], "--mix"), (["--mix=0:0:0"], "--mix"),
                          (["--unit-size=5-2"], "--unit-size"), (["--unit-size=0"], "--unit-size"),
                          (["--segment=CARDS"], "Did you mean CARD?"),
                          (["--start=1960-01-01"], "1972"),
                          (["--extract=flat"], "--segment"), (["--roots=5"], "--unload"),
                          (["--batch", "--members=2"], "batch job"), (["stray"], "'stray'"),
                          (["--unload=log"], "named twice")):
        weir("simulate", *BANK, "--to=log", *flags, status=2).says(phrase)
    equal(os.listdir(), [])
    simulate("--to=logs/")
    weir("simulate", *BANK, "--to=logs/", status=1).says("IMS1.000001.slds", "do not mix")


main()
