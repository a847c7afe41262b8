#!/usr/bin/python3
"""The manual's limits, each tried at its value and one past it, with memory, CPU time and open files
capped. Most of copybooks', and the counts of a DBD's segments and levels, are with their parsers."""

import functools
import hashlib
import hmac
import os
import pathlib
import re
import resource
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import containers
import custdb
import estates
import scripting
import server
import spooling
from custdb import ids, new
from dbdsource import dbd
from imslog import SECOND, Log, ebcdic, frame, insert
from weirtest import (SANITIZED, TIMEOUT_SECONDS, WEIR, Result, equal, main, parse_json, parse_lines,
                      test, write)

MIB = 1 << 20
CAPS = {resource.RLIMIT_CPU: 200 if SANITIZED else 60, resource.RLIMIT_NOFILE: 1024,
        **({} if SANITIZED else {resource.RLIMIT_DATA: 2048 * MIB})}


class Refused(Exception):
    pass


def capped(*arguments, caps=CAPS):
    """Runs weir. A cap is a number, or a soft and a hard one."""
    def cap():
        for kind, most in caps.items():
            resource.setrlimit(kind, most if isinstance(most, tuple) else (most, most))

    result = Result(subprocess.run([WEIR, *map(str, arguments)], capture_output=True, check=False,
                                   preexec_fn=cap, timeout=TIMEOUT_SECONDS))
    assert "out of memory" not in result.err and result.status in (0, 1, 2), result.err[-2000:]
    if result.status != 0:
        raise Refused(result.err[-2000:] + result.out[-2000:].decode(errors="replace"))
    return result


def refuses(action, cause):
    try:
        action()
    except Refused as refusal:
        assert cause in str(refusal), f"{cause!r} is not in the message: {refusal}"
    else:
        raise AssertionError("it was not refused")


def limit(most, cause, past=None):
    """Makes a test of a function that runs weir at a size and checks what comes out."""
    def make_test(use):
        @functools.wraps(use)
        def both_sides():
            use(most)
            os.mkdir("past")
            os.chdir("past")
            refuses(lambda: use(past or most + 1), cause)

        both_sides.__doc__ = f"{use.__name__.replace('_', ' ')}: {most:,} and not {past or most + 1:,}"
        return test(both_sides)
    return make_test


def convert(*arguments):
    return capped("convert", *custdb.described(), *arguments)


def gives(expected, log):
    equal(ids(convert(write("a.log", log.bytes())).changes), expected)


# ---- Inputs ----

def member_logs(count):
    for n in range(count):
        log = Log(f"IMS{n}", step=SECOND)
        log.clock += n
        log.commit(new(n))
        log.filler()
        write(f"{n}/log", log.bytes())
    return [f"--source=IMS{n}={n}" for n in range(count)]


@limit(32, "more than 32 sources")
def members(n):
    equal(ids(convert(*member_logs(n)).changes), list(range(n)))


@limit(1_000_000, "over the limit of 1,000,000 open units")
def open_units(n):
    log = estates.open_units(n, committed=2)
    try:
        equal(ids(convert(log).says(f"{n - 2:,}").changes), [1, 1])
    finally:
        log.unlink()


@limit(256 * MIB, "over the limit of 256 MiB")
def bytes_of_a_call(n):
    def padding(size):
        return insert("OTHERDB", "OTHER", bytes(size - len(insert("OTHERDB", "OTHER", b""))))

    log = Log()
    unit = log.unit()
    whole = padding(16384)
    unit.piece(padding(16384 + n % 16384 - len(new(7))), 0x40)
    for _ in range(n // 16384 - 1):
        unit.piece(whole, 0)
    unit.piece(new(7), 0x80)
    unit.commit()
    with open("a.log", "wb") as file:
        file.writelines(log.take())
    equal(ids(convert("a.log").changes), [7])
    os.remove("a.log")


@limit(1024, "more than 1,024 segment types")
def segment_types_of_a_call(n):
    names = estates.segment_names(5, 250)[:n]
    log = Log()
    changes = [insert(*name, ebcdic(name[1], 8), exit_name=f"EXIT{i % 2}") for i, name in enumerate(names)]
    log.unit().call(*changes, cuts=[len(changes[0]) * i for i in range(100, n, 100)]).commit()
    found = capped("convert", *estates.databases(5, 250), write("a.log", log.bytes())).changes
    equal([(c["database"], c["object_name"]) for c in found], names)


@limit(32767, "expands past 32,767 bytes")
def bytes_of_an_element(n):
    log = Log()
    log.commit(insert("TESTDB", "ROOT", ebcdic("Z".rjust(n)), compress=True))
    described = dbd(f"SEGM NAME=ROOT,BYTES={n}", f"FIELD NAME=LAST,START={n},BYTES=1")
    [change] = capped("convert", "--dbd", described, write("a.log", log.bytes())).changes
    equal(change["after_image"]["last"], "Z")


@limit(64, "savepoint that was not seen")
def savepoints(n):
    log = Log()
    unit = log.unit().call(new(1))
    for number in range(n):
        unit.sets(str(number))
        unit.call(new(2))
    unit.rols("0")
    unit.commit()
    gives([1], log)


@limit(65535, "over 65,535 unloads or extracts")
def extracts(n):
    write("a", b"\xC1")
    found = capped("convert", "--copybook", write("r.cpy", "01 T PIC X.\n"), *["a"] * (n - 1),
                   write("b", b"\xC2")).changes
    equal([(c["after_image"]["t"], c["position"].split("-")[2][:4]) for c in found],
          [("A", "0001"), ("B", "FFFF")])


@limit(25 * 3600, "the LSN goes back")
def seconds_that_a_clock_is_set_back(n):
    log = Log(lsn=500, step=0)
    log.commit(new(1))
    first = frame(log.take())
    log.clock -= n * SECOND
    log.commit(new(2))
    equal(ids(convert(write("b", log.bytes()), write("a", first)).changes), [1, 2])


# ---- DBDs ----

ROOT = "SEGM NAME=ROOT,BYTES=300"


def fields(path):
    return parse_json(capped("check", "--json", "--dbd", path).out)["layouts"][0]["fields"]


def has_key(*statements, **how):
    """The DBD is read to its end."""
    found = fields(dbd(*statements, "FIELD NAME=(LAST,SEQ),START=1,BYTES=1", **how))
    assert "LAST" in [f["name"] for f in found], found


@limit(65535, "from 1 to 65535")
def bytes_of_a_segment(n):
    found = fields(dbd(f"SEGM NAME=ROOT,BYTES={n}", f"FIELD NAME=LAST,START={n},BYTES=1"))
    equal([f["offset"] for f in found if f["name"] == "LAST"], [n - 1])


@limit(255, "limit of 255")
def bytes_of_a_sequence_field(n):
    found = fields(dbd(ROOT, f"FIELD NAME=(K,SEQ),START=1,BYTES={n}"))
    equal([f["bytes"] for f in found if f["name"] == "K"], [n])


@limit(255, "VERSION is longer than the limit of 255")
def bytes_of_a_version(n):
    log = Log()
    log.commit(insert("TESTDB", "ROOT", bytes(300), version="V" * n))
    described = dbd(ROOT, operands=f"ACCESS=HDAM,EXIT=(*,LOG),VERSION='{'V' * n}'")
    equal(len(capped("convert", "--dbd", described, write("a.log", log.bytes())).changes), 1)


@limit(255, "control field")
def bytes_of_a_control_field(n):
    has_key(ROOT, f"FIELD NAME=KIND,START=2,BYTES={n}", "FIELD NAME=BODY,START=299,BYTES=2",
            "DFSMAP NAME=M,DEPENDINGON=KIND", "DFSCASE NAME=C,MAPNAME=M,CASEID=A,CASEIDTYPE=C",
            "FIELD NAME=W,START=299,BYTES=2,CASENAME=C")


@limit(128, "1 to 128 characters")
def characters_of_an_external_name(n):
    found = fields(dbd(ROOT, f"FIELD EXTERNALNAME={'N' * n},START=1,BYTES=1"))
    assert "N" * n in [f["name"] for f in found], found


@limit(9, "9 exits")
def exits_of_a_segment(n):
    has_key(f"{ROOT},EXIT=({','.join(f'(EXIT{i},LOG)' for i in range(n))})")


@limit(16, "nested more than 16 deep")
def depth_of_a_list(n):
    has_key(f"{ROOT},RULES={'(' * n}A{')' * n}")


@limit(50, "deeper than the limit of 50")
def depth_of_fields(n):
    has_key(ROOT, "FIELD NAME=F1,START=2,BYTES=1,DATATYPE=STRUCT",
            *(f"FIELD NAME=F{i},PARENT=F{i - 1},START=2,BYTES=1,DATATYPE={'STRUCT' if i < n else 'CHAR'}"
              for i in range(2, n + 1)))


@limit(999_000, "more than 1000000 operands", past=1_001_000)
def operands(n):
    has_key(ROOT, *["LCHILD " + "," * 999] * (n // 1000))


@limit(4095, "longer than 4096 columns", past=4097)
def columns(n):
    operand = " SEGM NAME=ROOT,BYTES=300,RULES=".ljust(n, "A")
    found = fields(write("wide.dbd", f" DBD NAME=TESTDB,ACCESS=HDAM,EXIT=(*,LOG)\n{operand}\n"
                                     " FIELD NAME=LAST,START=1,BYTES=1\n DBDGEN\n"))
    assert "LAST" in [f["name"] for f in found], found


@limit(32716, "at most 32716 can be simulated")
def bytes_of_a_simulated_segment(n):
    described = ["--dbd", dbd(f"SEGM NAME=ROOT,BYTES={n}", "FIELD NAME=(K,SEQ),START=1,BYTES=8")]
    capped("simulate", *described, "--changes=5", "--to=a.log")
    equal(len(capped("convert", *described, "a.log").changes), 5)


# ---- Copybooks ----

@limit(15, "longer than the limit of 16")
def mebibytes_that_copy_adds(n):
    write("NOTES.cpy", "*> " + "-" * MIB + "\n05 PIC X.\n")
    checked = capped("check", "--json", "--copybook", write("r.cpy", "COPY NOTES.\n" * n))
    equal(parse_json(checked.out)["layouts"][0]["bytes"], n)


# ---- Scripts ----

def run(source, *flags):
    scripting.write_bank()
    return capped("convert", "--script", write("engine.sqd", source), *flags,
                  scripting.write_log([[scripting.customer()]]))


def names(*parts, **more):
    return [image["CUST-NAME"].strip() for image in
            scripting.images(run(scripting.script(*parts, **more)))]


@limit(16 * MIB - 1, "16.0 MiB", past=16 * MIB + 1)
def bytes_of_a_script(n):
    text = scripting.script()
    equal(len(run(text + (("--" + "x" * 1021 + "\n") * 16384)[:n - len(text) - 1] + "\n").changes), 1)


@limit(16, "nested more than 16")
def depth_of_includes(n):
    for depth in range(1, n + 1):
        write(f"{depth}.sqd", f"#INCLUDE {depth + 1}.sqd\n" if depth < n else "MASK CUST-NAME KEEP 9;\n")
    equal(names(fields="#INCLUDE 1.sqd"), ["Ada"])


@limit(100, "more than 100 deep")
def depth_of_statements(n):
    equal(names("{" * (n - 2) + "REPLICATE(OUT)" + "}" * (n - 2)), ["Ada"])


@limit(100, "nested too deeply", past=200)
def depth_of_procedures(n):
    """Each is several of the 400 levels."""
    procedures = "".join(
        f"CREATE PROC P{i} AS SELECT {{ {f'CALLPROC(P{i + 1})' if i < n else 'REPLICATE(OUT)'} }} FROM FEED;"
        for i in range(1, n + 1))
    equal(names("CALLPROC(P1)", fields=procedures), ["Ada"])


@limit(64, "more than 64 targets")
def targets(n):
    aliases = [f"T{i}" for i in range(n)]
    stores = "".join(f"DATASTORE {t}.out OF JSON AS {t} DESCRIBED BY GROUP BANK;\n" for t in aliases)
    run(scripting.script(" ".join(f"REPLICATE({t})" for t in aliases), into=", ".join(aliases),
                         stores=scripting.SOURCE + stores))
    equal([len(parse_lines(pathlib.Path(f"{t}.out").read_bytes())) for t in aliases], [1] * n)


@limit(10_000, "more than 10000 descriptions")
def descriptions_and_segments(n):
    """Each DBD counts, and each of its segments."""
    copybooks = [f"--copybook=S0X{i}={write('s.cpy', '01 T PIC X(8).')}" for i in range(n - 40 * 249)]
    last = [("DB0", "S0X0"), ("DB39", "S39X247")]
    found = capped("convert", *estates.databases(40, 248), *copybooks, estates.log_of_each(last)).changes
    equal([c["after_image"] for c in found], [{"t": "S0X0"}, {"_raw": ebcdic("S39X247 ").hex().upper()}])


@limit(256, "more than 256 variables")
def variables(n):
    declared = "".join(f"DECLARE V{i} 9 'v{i}';" for i in range(1, n + 1))
    run(scripting.script(f"OUTMSG(0, STRING(V1, V{n})) REPLICATE(OUT)", fields=declared)).says(f"v1v{n}")


@limit(1000, "more than 1000 REPLICATEs")
def replicates(n):
    equal(names("REPLICATE(OUT) " * n), ["Ada"] * n)


@limit(64, "64")
def arguments_of_string(n):
    run(scripting.script(f"OUTMSG(0, STRING({', '.join(['CUST-ID'] * n)})) REPLICATE(OUT)")) \
        .says("C00042" * n)


@limit(MIB, "longer than 1")
def bytes_of_a_value(n):
    value = f"STRING('{'x' * (n - 6)}', CUST-ID)"
    equal(names(f"IF RIGHT({value}, 7) = 'xC00042' {{ REPLICATE(OUT) }}"), ["Ada"])


@limit(50_000, "too large", past=100_000)
def steps(n):
    """There are two segments and three operations."""
    hundred = "CREATE PROC P AS SELECT { " + "V = 'a' " * 100 + "} FROM FEED;"
    equal(names("CALLPROC(P) " * (n // 100) + "REPLICATE(OUT)", fields="DECLARE V 1;" + hundred), ["Ada"])


@limit(64, "more than 64 fields")
def fields_of_a_key(n):
    write("flat.cpy", "01 R.\n05 K.\n" + "".join(f"10 F{i} PIC X.\n" for i in range(n)))
    source = scripting.script(descriptions="DESCRIPTION COBOL flat.cpy AS FLAT KEY IS K;\n",
                              stores="DATASTORE cdc:/// OF BINARY AS FEED DESCRIBED BY FLAT;\n"
                                     "DATASTORE '-' OF JSON AS OUT DESCRIBED BY FLAT;\n")
    [change] = capped("convert", "--script", write("engine.sqd", source), write("in", b"\xC1" * n)).changes
    equal(list(*change["after_image"].values()), [f"F{i}" for i in range(n)])


@limit(255, "0 to 255")
def characters_that_a_mask_keeps(n):
    equal(names(fields=f"MASK CUST-NAME KEEP {n};"), ["Ada"])


@limit(4096, "the hash key's file is unusable")
def bytes_of_a_hash_key(n):
    write("key", "k" * n)
    equal(names(options="HASH KEY FILE key", fields="HASH CUST-NAME;"),
          [hmac.new(b"k" * n, b"Ada", hashlib.sha256).hexdigest().upper()])


@limit(249, "topic is not valid")
def characters_of_a_topic(n):
    url = f"kafka:///{'t' * n}"
    assert url.encode() in convert("--print-script", f"--to={url}").out


# ---- The server and the exit ----

def delivered(folder):
    return ids(parse_lines(server.delivered(folder)))


@limit(32, "at most 32 sources")
def sources_of_a_cab(n):
    capped("create", server.CAB, *member_logs(n))
    server.add("files", described=custdb.described())
    capped("run", "--until-idle", server.CAB)
    equal(delivered("files"), list(range(n)))


@limit(256, "256 engines")
def engines(n):
    estates.log_files(2)
    server.create()
    server.add("e0", "--threads=1", described=custdb.described())
    cab = pathlib.Path(server.CAB)
    head, engine = re.fullmatch(r"(.*?)(^engine .*)", cab.read_text(), re.DOTALL | re.MULTILINE).groups()
    cab.write_text(head + "".join(
        re.sub(r'(identity *= *"?)\w{4}', rf"\g<1>{i:04}", re.sub(r"\be0\b", f"e{i}", engine))
        for i in range(n - 1)))
    capped("add", cab, "--engine=last", "--to=last/", *custdb.described())
    capped("run", "--until-idle", cab, caps={**CAPS, resource.RLIMIT_NOFILE: (1024, 4096),
                                             resource.RLIMIT_DATA: resource.RLIM_INFINITY})
    equal([delivered(name) for name in [*(f"e{i}" for i in range(n - 1)), "last"]], [[0, 1]] * n)


@limit(64, "limit of 64 savepoints")
def savepoints_of_the_exit(n):
    described = spooling.shop()
    spooling.make_spool(described)
    result = spooling.run_caller([spooling.buyer("KEPT"), *(f"sets {i:04}" for i in range(n)),
                                  spooling.buyer("GONE"), "rols 0000", "commit"])
    if set(result.codes) != {spooling.DONE}:
        raise Refused(result.err)
    equal([c["after_image"]["buyerid"] for c in capped("convert", *described, "spool").changes], ["KEPT"])


# ---- Where going past a limit is no fault ----

@test
def rule_for_each_segment():
    """a script with a WHEN, a procedure and a field's test for each of 3,000 segments is not too large"""
    written = estates.segment_names(30, 100)
    equal([c["after_image"] for c in capped(*estates.routing(written)).changes],
          [{f"{segment}-NAME": segment.ljust(8)} for _, segment in written])


@test
def units_that_inspect_follows():
    """inspect follows 100,000 open units, and says so when it gives one up"""
    for count, gives_up in ((100_000, False), (100_001, True)):
        shown = capped("inspect", estates.open_units(count, committed=0))
        equal("no longer followed" in shown.out.decode() + shown.err, gives_up)


@test
def many_files():
    """more logs than descriptors are converted and served, and a long chain keeps just its count"""
    estates.log_files(300)
    few = {**CAPS, resource.RLIMIT_NOFILE: 64}
    equal(ids(capped("convert", *custdb.described(), "logs", caps=few).changes), list(range(300)))
    server.create()
    server.add("files", "--change-sequence=1", "--keep-receivers=201", described=custdb.described())
    capped("run", "--until-idle", server.CAB, caps=few)
    equal(delivered("files"), list(range(99, 300)))


@test
def many_avro_chains():
    """a low soft limit on open files is raised; a low hard one is named, and a later run gets there"""
    written = estates.segment_names(2, 50)
    estates.log_of_each(written)
    server.create()
    server.add("files", "--format=avro", described=estates.databases(2, 50))

    def serve(files):
        capped("run", "--until-idle", server.CAB, caps={**CAPS, resource.RLIMIT_NOFILE: files})

    refuses(lambda: serve(64), "ulimit -n")
    serve((64, 1024))
    equal([(record["database"], record["object_name"]) for path in server.receivers("files")
           for record in containers.read(path)], sorted(written))


@test
def segment_types_in_totals():
    """the totals name 4,095 segment types of a member, and count the rest together"""
    estates.log_of_each(estates.segment_names(17, 250)[:4097])
    server.create()
    server.add("files", described=custdb.described())
    capped("run", "--until-idle", server.CAB)
    rows = server.display()["totals"]["segments"]
    equal([(row["segment"] is None, row["committed"]) for row in rows], [(True, 2)] + [(False, 1)] * 4095)


main()
