#!/usr/bin/python3
"""weir convert against a separate model, on simulated logs. WEIR_SEED chooses other ones."""

import itertools
import os
import random
import re
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import layouts
import model
from simulation import BANK, bank_with_exit, simulate, source_flags
from weirtest import EXAMPLES, SEED, WEIR, corpus, equal, main, parse_lines, test, weir, write

FRAMINGS = ("rdw", "bdw", "len4")
CLOCKS = ("steady", "ties", "back")
ERROR_LOG = 0x04


def random_flags(rng):
    """Units are long, or files short, often enough that many units and calls cross files."""
    choices = {"seed": [rng.randrange(1 << 32)], "changes": [1, 300, 900, 900],
               "unit-size": ["1", "1-6", "5-60", "200"], "regions": [1, 4, 30],
               "mix": ["50:40:10", "1:1:1", "1:9:0"], "aborts": [0, 10, 50],
               "savepoints": [0, 20, 100], "fast-path": [0, 50], "compress": [0, 50, 100],
               "split": [0, 10, 100], "other": [0, 30, 70], "accents": [0, 50],
               "invalid": [0, 0, 3], "file-size": ["2K", "30K", "1M"],
               "start": ["2026-01-05T09:00:00Z", "2042-09-17T23:53:47.2Z"]}
    return [f"--{flag}={rng.choice(values)}" for flag, values in choices.items()]


def check(flags, arguments, expected):
    try:
        result = weir("convert", *arguments)
        equal(result.changes, expected, "changes")
    except AssertionError as fault:
        raise AssertionError(f"{fault}\nafter weir simulate {' '.join(flags)}") from None
    return result


@test
def every_kind_of_log():
    """Every framing, clock and number of members gives the model's changes, in its order"""
    rng = random.Random(SEED)
    for run, (framing, clock, count) in enumerate(itertools.product(FRAMINGS, CLOCKS, (1, 2, 5))):
        flags = [*random_flags(rng), f"--framing={framing}", f"--clock={clock}",
                 f"--members={count}"]
        counts = simulate(*flags, f"--to={run}/")
        sources = model.members(f"{run}") if count > 1 else {"IMS1": f"{run}"}
        expected = model.expected(sources, framing)
        equal(len(expected), counts.committed_changes)
        check(flags, [*BANK, f"--threads={rng.randint(1, 8)}", *source_flags(sources)], expected)
        positions = [change["position"] for change in expected]
        equal(positions, sorted(set(positions)))


@test
def threads():
    """Output is byte-identical for 1 to 8 threads"""
    simulate("--seed", SEED, "--to=logs/", "--members=2", "--changes=20000", "--invalid=1",
             "--unit-size=1-3000", "--file-size=1M")
    sources = model.members("logs")
    first = check([], [*BANK, "--threads=1", *source_flags(sources)], model.expected(sources))
    for count in range(2, 9):
        assert weir("convert", *BANK, "--threads", count, *source_flags(sources)).out == first.out


@test
def shuffled_files():
    """Files named in any order, some of them twice, and standard input give the same changes"""
    rng = random.Random(SEED)
    for clock in CLOCKS:
        flags = [*random_flags(rng), "--changes=600", "--file-size=10K", f"--clock={clock}"]
        simulate(*flags, f"--to={clock}/")
        files = model.files(clock)
        copies = [write(f"copy{i}", file.read_bytes()) for i, file in enumerate(files[::3])]
        result = check(flags, [*BANK, *rng.sample(files + copies, len(files + copies))],
                       model.expected(clock))
        whole = b"".join(file.read_bytes() for file in files)
        assert weir("convert", *BANK, "-", stdin=whole).out == result.out


@test
def batch_and_path():
    """A batch job's log, path data, and two exits that log the same change follow the model"""
    rng = random.Random(SEED)
    flags = [*random_flags(rng), "--changes=500", "--batch", "--aborts=0", "--regions=1"]
    simulate(*flags, "--to=batch/")
    check(flags, [*BANK, "--batch", "batch"], model.expected("batch", batch=True))

    flags = [*random_flags(rng), "--changes=500"]
    described = bank_with_exit("EXIT=(*,PATH,(CASCADE,PATH))")
    simulate(*flags, "--to=path/", described=described)
    check(flags, [*described, "path"], model.expected("path"))

    described = bank_with_exit("EXIT=((EXITA,LOG),(EXITB,LOG))")
    simulate(*flags, "--to=twice/", described=described)
    units = list(model.merged_units("twice"))
    for unit in units:
        del unit.changes[1::2]
    check(flags, [*described, "twice"], list(model.output(units)))


@test
def unload_then_log():
    """An unload and the log from its time give the model's rows, then changes that fit them"""
    for framing in FRAMINGS:
        counts = simulate("--seed", SEED, "--to=log", "--unload=unload", f"--framing={framing}")
        changes = weir("convert", *BANK, "--from", counts.from_time, "unload", "log").changes
        rows = [model.describe(row, layouts.BANK) for row in model.unloaded("unload", framing)]
        equal([{name: change[name] for name in row} for row, change in zip(rows, changes)], rows)
        equal(changes[len(rows):], model.expected("log", framing))
        model.apply(changes)


# ---- Holes ----

def sound_log(rng):
    """Its records, each call in one and uncompressed, and its committed units."""
    simulate("--seed", rng.randrange(1 << 32), "--to=sound", "--split=0", "--compress=0",
             "--savepoints=0", "--changes=600")
    return list(model.log("sound")), list(model.merged_units("sound"))


def check_stop(inputs, units, first_bad_lsn, *phrases):
    """It must stop with some of the units that committed before that record, each of them whole."""
    result = weir("convert", *BANK, *inputs, status=1).says(*phrases)
    allowed = [unit for unit in units if unit.position[2] < first_bad_lsn]
    ends = list(itertools.accumulate((len(unit.changes) for unit in allowed), initial=0))
    assert len(result.changes) in ends, f"{len(result.changes)} changes is not one of {ends}"
    equal(result.changes, list(model.output(allowed[:ends.index(len(result.changes))])))
    return len(result.changes) == ends[-1]


def last_call(records, unit):
    """The place of a record, which is its LSN less one."""
    return max(i for i, r in enumerate(records) if r[4:6] == b"\x99\x04" and r[8:24] == unit.token)


@test
def missing_file():
    """A missing middle file stops the run after a correct prefix of whole units"""
    rng = random.Random(SEED)
    for _ in range(4):
        records, units = sound_log(rng)
        start, end = sorted(rng.sample(range(50, len(records) - 50), 2))
        files = [write("a", b"".join(records[:start])), write("c", b"".join(records[end:]))]
        check_stop(files, units, start + 1, "LSN")


@test
def cut_file():
    """A file cut inside a record stops the run after a correct prefix of whole units"""
    rng = random.Random(SEED)
    for is_last in (True, False) * 3:
        records, units = sound_log(rng)
        at = rng.randrange(50, len(records) - 50)
        part = records[at][:rng.randrange(1, len(records[at]))]
        cut = write("cut", b"".join(records[:at]) + part)
        rest = [] if is_last else [write("rest", b"".join(records[at + 1:]))]
        check_stop([cut, *rest], units, at + 1, "cut")


@test
def error_log():
    """A unit whose data IMS failed to log stops the run just before it"""
    rng = random.Random(SEED)
    for _ in range(4):
        records, units = sound_log(rng)
        unit = rng.choice(units)
        at = last_call(records, unit)
        records[at] = records[at][:32] + bytes([records[at][32] | ERROR_LOG]) + records[at][33:]
        assert check_stop([write("log", b"".join(records))], units, unit.position[2], "ERROR_LOG")


def lengthen(record, change):
    """The record of an insert, with a blank more in its last segment."""
    data_at = len(record) - model.SUFFIX_BYTES - len(change.data)
    equal(record[data_at:-model.SUFFIX_BYTES], change.data)
    size, longer = (n.to_bytes(2, "big") for n in (len(change.data), len(change.data) + 1))
    described_at = record.rindex(change.segment.ljust(8).encode("cp037"), 0, data_at) + 18
    equal(record[described_at:described_at + 2], size)
    return model.with_rdw(record[4:described_at] + longer + record[described_at + 2:data_at - 2] +
                          longer + change.data + b"\x40" + record[-model.SUFFIX_BYTES:])


@test
def wrong_length():
    """A segment of the wrong length stops the run before any change of its unit"""
    rng = random.Random(SEED)
    for _ in range(4):
        records, units = sound_log(rng)
        unit = rng.choice([u for u in units if len(u.changes) > 1 and
                           (u.changes[-1].segment, u.changes[-1].function) == ("CARD", "ISRT")])
        at = last_call(records, unit)
        records[at] = lengthen(records[at], unit.changes[-1])
        check_stop([write("log", b"".join(records))], units, unit.position[2], "CARD", "51", "50")


# ---- Other descriptions ----

def root_only(size, key=None):
    """The flag for a DBD of one segment, with these operands for it and its key."""
    lines = ["DBD NAME=ANY,ACCESS=HDAM,EXIT=(*,LOG)", f"SEGM NAME=ROW,{size}",
             *([f"FIELD NAME=(ROWKEY,SEQ,U),{key}"] if key else []), "DBDGEN", "END"]
    write("any.dbd", "".join(f" {line}\n" for line in lines))
    return "--dbd=any.dbd"


def check_round_trip(described):
    for seed in (SEED, SEED + 1):
        simulate("--seed", seed, "--to=log", "--changes=300", "--accents=50", described=described)
        equal(len(weir("convert", *described, "--strict", "log").changes), 300)


@test
def corpus_databases():
    """Every DBD in the corpus can be simulated, and converts without an invalid field"""
    sources = [*corpus("ims-bank/dbd").iterdir(), corpus("carddemo/ims/DBPAUTP0.dbd"),
               corpus("carddemo/ims/DBPAUTX0.dbd"), corpus("ims-demodb/DEMODB"),
               corpus("ims-demodb/DEMODX")]
    for source in sources:
        check_round_trip([f"--dbd={source}"])
    check_round_trip([f"--dbd={corpus('ibm-zos-ims/dbdgen02')}", "--source-ccsid=1047"])
    check_round_trip([f"--dbd={source}" for source in sources])
    weir("simulate", "--dbd", corpus("carddemo/ims/PASFLDBD.DBD"), "--to=log", status=1) \
        .says("PASFLDBD", "no segment")


@test
def corpus_copybooks():
    """So can the corpus's copybooks, in single-byte and mixed code pages"""
    copybooks = [*sorted(corpus("carddemo/cpy").glob("CV*.cpy")),
                 corpus("coboltojson/FCUSDAT.cbl"), corpus("cobrix/test1/test1_copybook.cob"),
                 corpus("mainframe-data-utilities/COBKS05.cpy")]
    ccsids = itertools.cycle((37, 273, 875, 930, 933, 935, 1025, 1399))
    dbd = root_only("BYTES=30000")
    for copybook, ccsid in zip(copybooks, ccsids):
        check_round_trip([dbd, f"--copybook=ROW={copybook}", f"--ccsid={ccsid}"])


@test
def rare_fields():
    """So can every kind of field, with nested tables of varying size and keys of several parts"""
    entries = ("01 ROW", "05 K1 PIC N(2) NATIONAL", "05 K2 PIC S9(3) SIGN LEADING SEPARATE",
               "05 K3 PIC S99 COMP", "05 A PIC S9(31) COMP-3", "05 B PIC SVPP9(3) COMP-3",
               "05 C PIC S9(4) SIGN LEADING", "05 D PIC S9(3) NATIONAL SIGN TRAILING SEPARATE",
               "05 E COMP-1", "05 F COMP-2", "05 CITY PIC G(9) DISPLAY-1", "05 H PIC 9(18) COMP-5",
               "05 I POINTER", "05 J PIC 9(3) BLANK WHEN ZERO", "05 LAST-NAME PIC N(20) NATIONAL",
               "05 N PIC 9", "05 M PIC S9 COMP-3", "05 T OCCURS 1 TO 3 DEPENDING ON N",
               "10 U PIC S9(5) OCCURS 0 TO 4 DEPENDING ON M", "10 V PIC 9(3) COMP-3", "05 W PIC 99")
    write("row.cpy", "".join(f"{'':7}{entry}.\n" for entry in entries))
    check_round_trip([root_only("BYTES=300", "START=1,BYTES=10"), "--copybook=ROW=row.cpy",
                      "--ccsid=939"])


@test
def short_segments():
    """Fields past the end of a variable-length segment are absent, as updates grow and shrink it"""
    layout = layouts.Group(("row_ll", layouts.Binary(4)), ("row_id", layouts.Zoned(6)),
                           ("amount", layouts.Packed(9, 2, True)), ("city", layouts.Text(12)),
                           ("total", layouts.Zoned(17, 2, True)))
    described = [root_only("BYTES=(42,8)", "START=3,BYTES=6"),
                 f"--copybook=ROW={write('row.cpy', layout.copybook('ROW'))}"]
    simulate("--seed", SEED, "--to=log", described=described)
    database = layouts.Database("ANY", layouts.Segment("ROW", None, ("row_id",), layout))
    changes = check([], [*described, "log"], model.expected("log", database=database)).changes
    equal({len(change.get("after_image") or change["before_image"]) for change in changes},
          {2, 3, 4, 5})
    model.apply(changes, database)


@test
def demo():
    """The demo shows its commands and a change of each kind, all of them the model's"""
    shown = subprocess.run([EXAMPLES / "demo"], check=True, capture_output=True,
                           env={**os.environ, "WEIR": WEIR, "DEMO_FOLDER": os.getcwd()}).stdout
    changes = parse_lines(b"\n".join(re.findall(rb"^\{.*", shown, re.MULTILINE)))
    equal([change["change_op"] for change in changes], ["I", "U", "D"])
    expected = model.expected("bank.log")
    assert all(change in expected for change in changes)
    assert b"weir simulate --dbd" in shown and b"weir convert --dbd" in shown


main()
