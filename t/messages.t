#!/usr/bin/python3
"""The mistakes that new users make, and what Weir tells them to do."""

import os
import pathlib
import shlex
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from server import CAB, Server, add, create, run_until_idle
from simulation import simulate
from weirtest import EXAMPLES, WEIR, Result, Skip, equal, main, test, weir, write

NOBODY = 65534
CONVERT = "convert --dbd bank.dbd"


def prepare():
    """The example's descriptions, a log, an unload, and a cab with the engine `files`."""
    for name in ("bank.dbd", "card.cpy", "customer.cpy"):
        shutil.copy(EXAMPLES / name, name)
    simulate("--changes=50", "--unload=bank.unload", "--to=a.log")
    create()
    add("files")


def refusals(table, status=None):
    """Each row is a command, a part of its error, and a part of its hint."""
    for command, cause, hint in table:
        result = weir(*shlex.split(command), status=status)
        lines = result.err.splitlines()
        assert result.status in (1, 2) and len(lines) == 2, f"{command}: {result.err}"
        assert cause in lines[0] and hint in lines[1], f"{command}: {result.err}"


def mistyped(path, command, table):
    """Each row spoils one word of the file. The error is at that line, and the hint has the word."""
    good = pathlib.Path(path).read_text()
    for right, wrong, meant in table:
        line = good[:good.index(right)].count("\n") + 1
        write(path, good.replace(right, wrong, 1))
        refusals([(command, f"{path}:{line}:", f"Did you mean {meant}?")], status=1)


@test
def commands():
    """a mistyped, shortened, foreign or misplaced command gets the right one, never a wrong one"""
    refusals([(command, "unknown command", hint) for command, hint in [
        ("covnert", "'weir convert'"), ("RUN", "'weir run'"), ("disp", "'weir display'"),
        ("rnu", "'weir run'"), ("status x", "'weir display'"), ("init", "'weir create'"),
        ("version", "'weir --version'"), ("restart x", "'weir stop', then 'weir start'"),
        ("bank.cab run", "'weir run bank.cab ...'"), ("frobnicate", "'weir --help'"),
    ]], status=2)


@test
def flags():
    """a wrong flag or value gets the nearest right one, or the commands that have it"""
    prepare()
    refusals([
        ("display --jsno", "--jsno", "Did you mean --json?"),
        ("convert --copy x", "--copy", "Did you mean --copybook?"),
        ("convert --output x", "--output", "Did you mean --to?"),
        ("convert -o x", "flag -o", "Did you mean --to?"),
        ("convert -dbd x", "flag -dbd", "Did you mean --dbd?"),
        ("convert \N{EN DASH}dbd x", "unknown flag", "Did you mean --dbd?"),
        ("convert -q", "flag -q", "two dashes"),
        ("convert --load x", "--load for weir convert", "add, modify"),
        (f"run {CAB} --size=1G", "--size for weir run", "create, modify"),
        (f"{CONVERT} --format jsno a.log", "unknown format", "Did you mean json?"),
        (f"{CONVERT} --format csv a.log", "unknown format", "json, avro or debezium"),
        ("convert --framing rwd", "rdw|bdw|len4|fixed", "Did you mean rdw?"),
        ("convert --avro-codec zstd", "--avro-codec", "Did you mean zstandard?"),
        (f"{CONVERT} --from 05/01/2026 a.log", "--from", "2026-03-01T14:30:00Z"),
        (f"{CONVERT} --to=~/out/ a.log", "did not expand the ~", "$HOME"),
        ("convert --source IMS1=~/logs", "did not expand the ~", "$HOME"),
        (f"modify {CAB} --unset=szie", "no setting", "Did you mean --unset=size?"),
    ], status=2)
    assert not os.path.exists("~")


@test
def wrong_combinations():
    """flags that are lacking, or that exclude each other, are named, and the cab is left alone"""
    prepare()
    before = pathlib.Path(CAB).read_bytes()
    for command, cause in [
        ("display", "no cab given"), (f"display {CAB} other.cab", "one cab is wanted"),
        ("create new.cab", "needs a source"), (f"add {CAB} --dbd=bank.dbd", "needs a name"),
        (f"remove {CAB}", "nothing to remove"), (f"run {CAB} --ptk=3", "the only --ptk"),
        (f"stop {CAB} --engine=files --source=IMS1", "exclude each other"),
        (f"skip {CAB} --source=IMS1", "either --unit or --lsn"),
        (f"modify {CAB} --engine=files --correct --effective=2024-03-01T12:00:00Z", "exclude each other"),
        (f"modify {CAB} --engine=files a.log", "unexpected 'a.log'"),
        (f"convert --cab={CAB} a.log", "--cab and --engine go together"),
        (f"{CONVERT} --compress a.log", "--compress is for a folder"),
        (f"{CONVERT} --from=2024-03-02T00:00:00Z --until=2024-03-01T00:00:00Z a.log", "earlier than --from"),
        (f"{CONVERT} --threads=100000 a.log", "--threads must be at most"),
        ("simulate --dbd=bank.dbd --rate=5 --duration=1s --to=b.log", "both set the log's clock"),
        ("simulate --dbd=bank.dbd --members=2 --to=-", "cannot go to standard output"),
        ("simulate --dbd=bank.dbd --snapshot=noon --to=b.log", "--snapshot takes a number"),
    ]:
        weir(*shlex.split(command), status=2).says(cause)
    equal(pathlib.Path(CAB).read_bytes(), before)


@test
def names():
    """a mistyped cab, engine, source, database or segment gets the nearest, or a list"""
    prepare()
    refusals([
        ("display bank", "bank: could not open", "Did you mean bank.cab?"),
        ("display logs/x.cab", "logs/x.cab: could not open", "weir create logs/x.cab"),
        (f"display {CAB} --engine=fiels", "no engine", "Did you mean --engine=files?"),
        (f"display {CAB} --engine=IMS1", "no engine", "its engines: files."),
        (f"stop {CAB} --source=ISM1", "no source", "Did you mean --source=IMS1?"),
        (f"modify {CAB} --source=ISM1 --batch", "NAME=PATH", "Did you mean --source=IMS1?"),
        (f"{CONVERT} --copybook CRAD=card.cpy a.log", "no segment", "Did you mean CARD?"),
        (f"{CONVERT} --copybook BANKBD.CARD=card.cpy a.log", "no database", "mean BANKDB?"),
    ])


@test
def swapped_arguments():
    """a file or a word in the place of another is named for what it is"""
    prepare()
    write("bank.sqd", weir(*CONVERT.split(), "--print-script").out)
    refusals([
        ("convert --dbd card.cpy a.log", "card.cpy:", "--copybook"),
        ("convert --dbd bank.sqd a.log", "bank.sqd:", "--script"),
        ("convert --dbd a.log bank.dbd", "not text", "a log"),
        ("convert --script bank.dbd a.log", "bank.dbd:", "--dbd"),
        (f"convert --script {CAB} a.log", CAB, "weir run"),
        ("convert --copybook bank.dbd a.log", "a DBD, not a copybook", "--dbd"),
        (f"{CONVERT} --copybook CARD=bank.dbd a.log", "a DBD, not a copybook", "--dbd"),
        (f"{CONVERT} card.cpy a.log", "is a COBOL copybook", "--copybook"),
        (f"{CONVERT} --copybook card.cpy=CARD a.log", "--copybook", "--copybook CARD=card.cpy."),
        (f"{CONVERT} --copybook CARD card.cpy a.log", "--copybook", "--copybook CARD=FILE."),
        (f"{CONVERT} --source logs/=IMS1", "name of a source", "The name comes first"),
        (f"{CONVERT} a.log out.jsonl", "out.jsonl: could not open", "--to"),
        (f"{CONVERT} --to kafka:9092/topic a.log", "kafka:", "kafka://HOST:PORT/TOPIC"),
        ("run bank.dbd", "not a Weir cab", "weir create"),
        ("create logs --source=IMS1=logs", "is a folder", "weir create bank.cab"),
    ])


@test
def log_as_target():
    """`--to *.log` overwrites no log or unload, though earlier output may be overwritten"""
    prepare()
    shutil.copy("a.log", "b.log")
    for name in ("a.log", "bank.unload"):
        before = pathlib.Path(name).read_bytes()
        refusals([(f"{CONVERT} --to {name} b.log", "would be overwritten", "--to names")], status=1)
        equal(pathlib.Path(name).read_bytes(), before)
    for kind in ("json", "avro", "json"):
        weir(*CONVERT.split(), "--format", kind, "--to=out", "a.log")


@test
def log_as_extract():
    """a log with no --dbd is not cut into records, even when its size would allow that"""
    prepare()
    write("byte.cpy", "       01 R.\n           05 B PIC X.\n")
    refusals([(f"convert --copybook byte.cpy {name}", "not a flat extract", "--dbd")
              for name in ("a.log", "bank.unload")], status=1)

    # These start with their length and end with a rising count, as log records do.
    write("wide.cpy", "       01 R.\n           05 B PIC X(32).\n")
    write("extract", b"".join(b"\0\x20\0\0" + bytes(20) + n.to_bytes(8, "big") for n in range(9)))
    equal(len(weir("convert", "--copybook=wide.cpy", "extract").changes), 9)


@test
def files():
    """a missing, misplaced or ruined file, and a full disk, each get their own way out"""
    prepare()
    log = pathlib.Path("a.log").read_bytes()
    bare, at = b"", 0
    while at < len(log):
        length = int.from_bytes(log[at:at + 2], "big")
        bare, at = bare + log[at + 4:at + length], at + length
    write("bare.log", bare)
    write("text.log", bare.decode("cp037").encode("latin-1"))
    refusals([
        ("convert --dbd no.dbd a.log", "no.dbd: could not open", "Check the path"),
        ("convert --dbd logs a.log", "Is a directory", "not a folder"),
        (f"{CONVERT} --to no/out.jsonl a.log", "could not create", "each folder in it exists"),
        (f"{CONVERT} --to card.cpy/out a.log", "Not a directory", "a part of it is a file"),
        (f"{CONVERT} --to card.cpy/ a.log", "File exists", "choose another"),
        (f"{CONVERT} --to /dev/full a.log", "No space left", "Free some space"),
        (f"{CONVERT} bare.log", "lost the record lengths", "quote site rdw"),
        (f"{CONVERT} text.log", "text mode", "binary"),
    ], status=1)


@test
def words_in_files():
    """a mistyped word in a cab, a script or a DBD gets its true line and the right word"""
    prepare()
    remarks = "= 1 # one's\n// another's\n/* a third's,\n # // */ /**/\nstate = a//b // last\n"
    write(CAB, pathlib.Path(CAB).read_text().replace("= 1\n", remarks))
    run_until_idle()
    assert os.path.isdir("a/b")
    mistyped(CAB, f"display {CAB}", [
        ("path =", "pth =", "path"), ("to =", "fromat =", "format"),
        ("engine '", "engin '", "engine"), ("text =", "txet =", "text")])
    write("bank.sqd", weir(*CONVERT.split(), "--copybook=CARD=card.cpy", "--print-script").out)
    mistyped("bank.sqd", "check --script bank.sqd", [
        ("OPTIONS", "OPTOINS", "OPTIONS"), ("COMPATIBLE", "COMPATABLE", "COMPATIBLE"),
        ("FOR SEG", "FRO SEG", "FOR"), ("ACCEPT", "ACEPT", "ACCEPT"), ("FROM", "FORM", "FROM"),
        ("SETNULL", "SETNUL", "SETNULL"), ("{ R", "{ IFF CARD-STATUS = 'A' R", "IF"),
        ("PROCESS", "MASK CARD-NUBMER; PROCESS", "CARD.CARD-NUMBER"),
        ("IMSDBD", "IMSDDB", "IMSDBD"), ("COBOL", "COBAL", "COBOL"), ("IMSCDC", "IMSCCD", "IMSCDC"),
        ("OF JSON", "OF JSNO", "JSON"), ("ALLNUM", "ALLNUN", "SOURCE.ALLNUM"),
        ("PROCESS INTO TARGET SELECT { REPLICATE(TARGET) }",
         "CREATE PROC Send_it AS SELECT { REPLICATE(TARGET) } FROM SOURCE; "
         "PROCESS INTO TARGET SELECT { CALLPROC(SNED_IT) }", "Send_it")])
    write("bank.sqd", pathlib.Path("bank.sqd").read_text().replace("IMSDBD", "DB2SQL"))
    refusals([("check --script bank.sqd", "type DB2SQL are not supported", "COBOL and IMSDBD")])
    mistyped("bank.dbd", "check --dbd bank.dbd", [
        ("PARENT=CUSTOMER", "PARENT=CUSTMER", "CUSTOMER"), ("=(HIDAM", "=(HIDMA", "HIDAM"),
        ("*,KEY,DATA", "*,KEY,DTAA", "DATA"), ("NOPATH,(", "NOPTAH,(", "NOPATH"),
        ("(CASCADE,KEY", "(CASCADE,KYE", "KEY"), ("(CASCADE,", "(CASACDE,", "CASCADE")])


@test
def server_down_or_up():
    """a command that needs the server down, or up, says how to get there"""
    prepare()
    refusals([(f"pause {CAB}", "not mounted", f"weir run {CAB}"),
              (f"unmount {CAB}", "not mounted", "nothing to stop")], status=1)
    with Server():
        refusals([(f"{verb} {CAB}", "is mounted", f"weir unmount {CAB}")
                  for verb in ("run", "modify", "verify")], status=1)


@test
def flags_of_a_server():
    """a server's hint gives the command that takes its flag, and a bad setting names its engine"""
    prepare()
    shutil.copy("a.log", "logs")
    weir("modify", CAB, "--engine=files", "--from=2020-01-01")
    run_until_idle(status=1).says(f"`weir modify {os.path.abspath(CAB)} --engine=NAME --from TIME`")
    assert "modify" not in weir(*CONVERT.split(), "--from=2020-01-01", "a.log", status=1).err

    write(CAB, pathlib.Path(CAB).read_text().replace("to =", "format = 'avor'\nto =", 1))
    refusals([(f"run {CAB}", f"{CAB}: files: --format", "Did you mean avro?")], status=1)


@test
def awaited_log():
    """a server that waits for a log says what to do about it, before it offers to skip"""
    prepare()
    simulate("--changes=200", "--file-size=20K", "--to=logs/")
    os.remove(sorted(pathlib.Path("logs").iterdir())[1])
    told = run_until_idle(status=1).says(
        f"use `weir modify {os.path.abspath(CAB)} --source=IMS1 --filtered`").err
    assert told.index("Add the log") < told.index("weir skip"), told


@test
def targets_of_engines():
    """a fault in --to is placed there, and two engines may not write one file"""
    prepare()
    refusals([(f"add {CAB} --engine=k --dbd bank.dbd --format=debezium "
               "--to=kafka://localhost/topic/root_key", "error: --to: ", "Leave /root_key out")])
    add("a", "--to=all.jsonl")
    add("b", "--to=new/b.jsonl")
    os.symlink("a.log", "link")
    add("c", "--to=link")
    refusals([(f"add {CAB} --engine=d --dbd bank.dbd --to={to}", f"engines {other} and d", "another --to")
              for to, other in (("./all.jsonl", "a"), ("all.jsonl/", "a"), ("new//b.jsonl", "b"),
                                ("a.log", "c"), ("files", "files"))], status=1)
    refusals([(f"modify {CAB} --engine=a --to=new/b.jsonl", "engines b and a", "another --to")], status=1)
    add("shares", "--to=files/")
    write(CAB, pathlib.Path(CAB).read_text().replace("new/b.jsonl", "all.jsonl"))
    refusals([(f"run --until-idle {CAB}", "engines a and b", "another --to")], status=1)
    weir("modify", CAB, "--engine=shares", "--max-rate=5")
    weir("modify", CAB, "--engine=b", "--to=b.jsonl")


@test
def another_user():
    """a user who may not touch the cab or its state is told whose they are"""
    if os.geteuid() != 0:
        raise Skip("only root can act as another user")
    prepare()
    os.chmod(".", 0o755)
    shutil.copy(WEIR, "weir")
    for mode, verb in [(0o600, "display"), (0o644, "stop"), (0o644, "run"), (0o644, "verify")]:
        os.chmod(CAB, mode)
        Result(subprocess.run(["./weir", verb, CAB], user=NOBODY, capture_output=True, timeout=60,
                              check=False)).says("Permission denied", "belongs to root")


main()
