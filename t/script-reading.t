#!/usr/bin/python3
"""Scripts as users save them, the flags that stand for one, and all that is refused."""

import os
import pathlib
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))

from scripting import (ACCT, CUST, DBD, DESCRIPTIONS, SOURCE, TARGET, account, change, copybook,
                       customer, images, run, script, text, write_bank, write_log)
from weirtest import SEED, equal, main, test, weir, write

FLAGS = ["--dbd", "bank.dbd", "--copybook", "CUST=cust.cpy", "--copybook", "ACCT=acct.cpy"]
CHANGES = [customer(), account(12550), account(text("", 5), 12550)]
SIZE_FIELD = "   05 LL PIC S9(4) COMP"
NOTE_FIELDS = ["   05 NOTE-NO PIC XX", "   05 NOTE-TEXT PIC X(20)"]


def convert(*flags, units=(CHANGES,), **how):
    write_bank()
    return weir("convert", *flags, write_log(units), **how)


def note(data, size=None, **more):
    image = (size or len(data) + 4).to_bytes(2, "big") + text("01" + data)
    return change("NOTE", text("C0004201"), image, **more)


@test
def printed_script():
    """The script from --print-script gives the same bytes as the flags."""
    for more in [[], ["--strict"], ["--ccsid", 273, "--strip-nulls"],
                 ["--leap-seconds", 27, "--clock-offset=-03:30"]]:
        status = 1 if "--strict" in more else 0
        units = [[customer("¢\0"), note("hi")], CHANGES]
        expected = convert(*FLAGS, *more, units=units, status=status)
        write("printed.sqd", weir("convert", *FLAGS, *more, "--print-script").out)
        equal(convert("--script", "printed.sqd", units=units, status=status).out, expected.out)
        equal(list(expected.changes[0])[:7],
              ["database", "object_name", "change_op", "timestamp", "uow", "seq", "position"])
        equal(expected.changes[1]["after_image"]["noteno"], "01")


@test
def odd_paths():
    """Any path survives the flags' script."""
    for name in ["it's \"x\"; --y", "%(A)$(B)\\x41", "line\nend\r", "DD:X", "+ é",
                 os.fsdecode(b"\xFF")]:
        write(name + ".cpy", CUST)
        flags = ["--dbd", "bank.dbd", "--copybook", f"CUST={name}.cpy", "--to", name + ".out"]
        convert(*flags)
        expected = pathlib.Path(name + ".out").read_bytes()
        assert b'"cust_name":"Ada"' in expected
        os.remove(name + ".out")
        write("printed.sqd", weir("convert", *flags, "--print-script").out)
        convert("--script", "printed.sqd")
        equal(pathlib.Path(name + ".out").read_bytes(), expected)


@test
def wrong_flags():
    """Wrong flags are wrong usage, in the flags' own terms."""
    write("other.dbd", DBD.replace("BANKDB", "OTHERDB"))
    write("engine.sqd", script("REPLICATE(OUT) REPLICATE(B)", into="OUT, B", stores=SOURCE + TARGET
                               + "DATASTORE b OF JSON AS B DESCRIBED BY CUSTOMER;"))
    two = ["--dbd", "bank.dbd", "--dbd", "other.dbd"]
    for flags, *phrases in [
            ([], "nothing describes the data"),
            (FLAGS[:3] + ["CUTS=cust.cpy"], "--copybook", "no segment CUTS", "Did you mean CUST?"),
            (FLAGS[:3] + ["cust.cpy"], "--copybook CUST=cust.cpy"),
            (FLAGS + ["--copybook", "cust=cust.cpy"], "CUST has two copybooks"),
            (FLAGS[2:4], "need their database's DBD"),
            (two + FLAGS[2:4], "both BANKDB and OTHERDB", "DATABASE.SEGMENT=FILE"),
            (two + ["--copybook", "BANKBD.CUST=cust.cpy"], "Did you mean BANKDB?"),
            (FLAGS + FLAGS[:2], "describe BANKDB"),
            (FLAGS + ["--format", "xml"], "--format", "unknown format xml"),
            (FLAGS + ["--ccsid", 1208], "--ccsid", "1208"),
            (FLAGS + ["--to", "s3://bucket/x"], "s3:// targets are not supported"),
            (FLAGS + ["--script", "engine.sqd"], "a script names its own descriptions"),
            (["--script", "engine.sqd", "--to", "x"], "--to", "more than one target")]:
        assert "the flags:" not in convert(*flags, status=2).says(*phrases).err
    equal(images(convert(*two, "--copybook", "bankdb.cust=cust.cpy"))[0]["cust_name"], "Ada")


@test
def flags_beside_a_script():
    """--strict and --ccsid override a script, and a folder is a chain of receivers."""
    source = script(options="DATA ENCODING SCHEME 37", fields="INVALID FEED.ALLNUM SETNULL;")
    run(source, CHANGES, flags=["--strict"], status=1).says("ACCT-BAL")
    equal(images(run(source, [customer("¢")], flags=["--ccsid", 273]))[0]["CUST-NAME"][0], "Ä")
    os.mkdir("old")
    for folder in "old", "new/":
        run(source, flags=["--to", folder])
        equal([name[-17:] for name in os.listdir(folder)], [".0000000001.jsonl"])


@test
def copybook_sizes():
    """A copybook may be shorter than its segment, but must fit it and have any size field."""
    def bind(segment, *items, **how):
        write("x.cpy", copybook("01 R", *items))
        return convert("--dbd", "bank.dbd", "--copybook", f"{segment}=x.cpy",
                       units=[[customer(), note("2ab")]], **how)

    bind("CUST", "   05 A PIC X(17)", status=1).says("x.cpy:1", "17 bytes", "CUST has 16")
    equal(images(bind("CUST", "   05 A PIC X(3)"))[0], {"a": "C00"})
    table = [NOTE_FIELDS[0], "   05 N PIC 9", "   05 T PIC X OCCURS {} TO 99 DEPENDING ON N"]
    equal(images(bind("NOTE", SIZE_FIELD, *(i.format(0) for i in table)))[1]["t"], ["a", "b"])
    bind("NOTE", SIZE_FIELD, *(i.format(20) for i in table), status=1) \
        .says("at least 25 bytes", "at most 24")
    for first in SIZE_FIELD, "   05 FILLER PIC XX":
        for size in 20, 10:
            items = first, NOTE_FIELDS[0], f"   05 NOTE-TEXT PIC X({size})"
            equal(images(bind("NOTE", *items))[1]["note_text"], "2ab")
    for items in (NOTE_FIELDS, [NOTE_FIELDS[0], "   05 T PIC XX"], ["   05 T PIC X(9)"],
                  ["   05 NOTE-NO PIC 9(4) COMP", NOTE_FIELDS[1]]):
        bind("NOTE", *items, status=1).says("does not start with its 2-byte size field")
    bind("NOTE", "   05 KIND PIC S9(4) COMP", "   05 A PIC XX", "   05 B PIC X(18)", status=1) \
        .says("size field")


@test
def misfits():
    """A change that the DBD no longer fits stops the run after the whole units before it."""
    cust = customer()
    for misfit, *phrases in [
            ({**cust, "after": cust["after"] + b"x"}, "17 bytes", "gives it 16"),
            ({**cust, "key": text("C0042")}, "key of 5 bytes", "gives it 6"),
            ({**cust, "segment": "LOAN"}, "BANKDB has no segment LOAN"),
            (note("x" * 21), "25 bytes", "at most 24"),
            (note("hi", size=9), "size field"),
            ({**note("hi"), "after": None, "before": note("hi", size=5)["after"]}, "size field"),
            ({**account(1), "path": {"NOTE": note("hi")["after"]}}, "path of segment ACCT"),
            ({**account(1), "path": {"CUST": b"short"}}, "CUST of BANKDB has a length of 5"),
            ({**cust, "version": "V2"}, "version", "'V2'")]:
        units = [[{**cust, "version": "V1"}], [account(1), misfit], [cust]]
        result = convert(*FLAGS, units=units, status=1).says("position", *phrases)
        equal(len(result.changes), 1)


@test
def misfit_in_large_unit():
    """Nothing of a unit that spans blocks goes out if its last change does not fit."""
    misfit = {**customer(), "after": text("C00042", 17)}
    result = convert(*FLAGS, units=[[customer()], [account(1)] * 30000 + [misfit]], status=1)
    equal(len(result.says("17 bytes").changes), 1)


@test
def stated_version():
    """A version that the DBD states is compared from the first change, without trailing blanks."""
    write("v.dbd", DBD.replace("HDAM,", "HDAM,VERSION='R 1',"))
    units = [[{**customer(), "version": version}] for version in ("R 1", "R 1  ", "R 2")]
    result = convert("--dbd", "v.dbd", units=units, status=1).says("'R 2'", "VERSION='R 1'")
    equal(len(result.changes), 2)
    equal(convert("--dbd", "v.dbd", units=units[2:], status=1).changes, [])


@test
def variable_before_image():
    """A before image that was shorter than the after image has its own length."""
    write("note.cpy", copybook("01 N", SIZE_FIELD, *NOTE_FIELDS))
    got = convert("--dbd", "bank.dbd", "--copybook", "NOTE=note.cpy",
                  units=[[note("longer", before=note("ab")["after"])]]).changes[0]
    equal([got[image]["note_text"] for image in ("after_image", "before_image")], ["longer", "ab"])


@test
def as_saved():
    """A script gives the same output however it was saved or typed."""
    source = script("IF ACCT-BAL > 0 { REPLICATE(OUT) }", fields="INVALID FEED.ALLNUM SETZERO;")
    expected = run(source, CHANGES)
    equal(len(expected.changes), 1)
    lines = source.replace(" FOR SEGMENT", "\n FOR SEGMENT").splitlines()
    aliases = source.lower().replace("as account", "AS ACCOUNT")
    for saved in [source.replace("\n", "\r\n") + "\x1A", "\uFEFF" + source.rstrip(),
                  source.encode("utf-16"), source.replace(" ", "\t"), aliases,
                  source.replace(" ", " -- it's %(UNSET)\n").replace(";", " /* ;\n' */ ;"),
                  "".join(f"{line:72}{n:06}00\n" for n, line in enumerate(lines, 1))]:
        equal(run(saved, CHANGES).out, expected.out)
    cards = b"".join(text(line, 80) for line in lines)
    equal(run(cards, CHANGES, flags=["--source-ccsid", 37]).out, expected.out)
    run(script("IF CUST-NAME = 'Zoë' { }").encode("latin-1"), status=1).says(":11:16", "UTF-8")
    run("Nightly feed\n" + source, status=1).says("engine.sqd:1:1", "needs -- in front")


@test
def parameters():
    """Parameters are filled in anywhere, and inside a literal or a path they stay text."""
    write("my books; v2/cust.cpy", CUST)
    source = script("IF %(SEG)-NAME = '$(WHO)' { REPLICATE(OUT) }", options="%(MORE)",
                    descriptions=DESCRIPTIONS.replace("cust.cpy", "%(BOOKS)/cust.cpy"))
    flags = ["SEG=CUST", "WHO=O'B --%(X)", "MORE=CDCOP('a','b','c')", "BOOKS=my books; v2"]
    changes = run(source, [customer(), customer("O'B --%(X)")], flags=flags).changes
    equal([(c["seq"], c["change_op"]) for c in changes], [(2, "a")])
    run(source, flags=flags[1:], status=1).says("engine.sqd:11:4", "SEG has no value", "SEG=value")


@test
def files():
    """Includes, DD names and paths are found beside the script, then in the working folder."""
    write("job/bank.dbd", DBD)
    write("bank.dbd", "not this one")
    write("lib/acct.cob", ACCT)
    write("job/CUSTDD", CUST)
    write("job/parts/all.sqd", "#include 'more.sqd';\n")
    write("job/parts/more.sqd",
          DESCRIPTIONS.replace("cust.cpy", "DD:CUSTDD").replace("acct.cpy", "DD:COPYLIB(ACCT)"))
    write("job/main.sqd", script(descriptions="#INCLUDE parts/all.sqd\n"))
    command = ["convert", "--script", "job/main.sqd", write_log([CHANGES[:2]])]
    equal(len(weir(*command, "COPYLIB=lib").changes), 2)
    weir(*command, status=1).says("job/parts/more.sqd:4:19", "DD:COPYLIB(ACCT)", "COPYLIB=PATH")


@test
def two_groups():
    """Aliases may recur in the target's group, whose descriptions are then the ones written."""
    write("brief.cpy", copybook("01 B", "   05 CUST-ID PIC X(6)"))
    group = "BEGIN GROUP T; DESCRIPTION COBOL brief.cpy AS CUSTOMER; END GROUP;"
    source = script(descriptions=DESCRIPTIONS + group, stores=SOURCE + TARGET.replace("BANK", "T"),
                    fields="MASK CUSTOMER.CUST-ID KEEP 2;")
    equal(images(run(source, CHANGES[:2])), [{"CUST-ID": "****42"}])


@test
def refusals():
    """What Weir does not run, and each mistake, is refused by name and line."""
    inline = "DESCRIPTION COBOL /+\n       01 R.\n          05 F PIC Q.\n+/ AS R;"
    twins = "/+\n" + copybook("01 R", "05 A", "10 N PIC X(6)", "05 B", "10 N PIC X(5)") + "+/"
    for part, contents, *phrases in [
            ("fields", "RDBMS DB2 PLAN X;", ":9:1", "RDBMS is not supported"),
            ("fields", "COMMIT EVERY 10;", ":9:1", "COMMIT is not supported"),
            ("fields", "RETYPE ACCT-BAL CHAR;", ":9:1", "RETYPE is not supported"),
            ("fields", "DATASTORE T1 OF RELATIONAL AS T;", ":9:17", "RELATIONAL are not supported"),
            ("fields", "DATASTORE cdc://h/p/e OF UTSCDC AS T;", ":9:26", "UTSCDC"),
            ("fields", "DESCRIPTION PL1 x AS X;", ":9:13", "PL1"),
            ("fields", "CREATE PROC UNUSED AS SELECT { APPLY(OUT) } FROM FEED;", ":9:32", "APPLY"),
            ("fields", inline, "engine.sqd:11:"),
            ("fields", "INVALD FEED.ALLNUM SETNULL;", "Did you mean INVALID?"),
            ("fields", "INVALID ACCT-BALL SETNULL;", ":9:9", "Did you mean ACCOUNT.ACCT-BAL?"),
            ("fields", "INVALID ACCT-BAL SETNULL", ":10:1", "expected ;"),
            ("fields", "REDEFINE ACCT-BAL WHEN ACCT-NO = 'x';", "not one of several views"),
            ("fields", "DESCRIPTION COBOL cust.cpy AS LOOSE; DROP LOOSE.CUST-ID;", "hide nothing"),
            ("fields", "DESCRIPTION COBOL nil.cpy AS X;", ":9:19", "no file nil.cpy"),
            ("fields", "DATASTORE '-' OF JSON AS T DESCRIBED BY DUMMY;", "already written by OUT"),
            ("fields", "DATASTORE t OF AVRO FORMAT CONFLUENT AS T DESCRIBED BY DUMMY;", "registry"),
            ("fields", "END GROUP;", ":9:", "no group is open"),
            ("fields", "BEGIN GROUP A; BEGIN GROUP B;", "the group A is still open"),
            ("fields", "DATASTORE t OF JSON AS OUT DESCRIBED BY DUMMY;", "alias OUT is already"),
            ("fields", "DECLARE V 1; DECLARE V 1;", "already a variable V"),
            ("fields", "CREATE PROC P AS SELECT { } FROM FEED; " * 2, "already a procedure P"),
            ("fields", "PROCESS INTO OUT SELECT { } FROM FEED;", ":10:1", "a second PROCESS"),
            ("fields", "#INCLUDE ;", "#INCLUDE names nothing"),
            ("descriptions", DESCRIPTIONS.replace("AS ACCOUNT", "AS ACCOUNT KEY IS ACCT-NUM"),
             "has no field ACCT-NUM", "Did you mean ACCT-NO?"),
            ("descriptions", DESCRIPTIONS.replace("acct.cpy AS ACCOUNT", twins + " AS ACCOUNT KEY IS N"),
             "N names more than one field", "a.n or b.n"),
            ("options", "METADATA (seq, seq AS again)", "the tag seq is listed twice"),
            ("options", "PSEUDO NULL = MAYBE", "expected YES or NO"),
            ("options", "APPLICATION ENCODING SCHEME = 9", "9 is not a code page"),
            ("options", "NAMESPACE E'\\x00'", "invalid escape"),
            ("body", "CALLPROC(NOWHERE)", "unknown procedure NOWHERE"),
            ("body", "REMAP(FEED, ACOUNT)", "Did you mean ACCOUNT?"),
            ("body", "OUTMSG(ACCT-BAL, 'x')", "must be a constant number"),
            ("body", "OUTMSG(0, X'00')", "a hex literal can only follow a field"),
            ("body", "IF TRIM(ACCT-NO) = X'00' { }", "compared only with a field"),
            ("body", "SETURLKEY(OUT, 'x')", "only a Kafka target has keys"),
            ("fields", "/* open", ":9:1", "never ends"),
            ("descriptions", DESCRIPTIONS.replace(" FOR SEGMENT ACCT IN DATABASE BANKDB", ""),
             ":5:1", "which records ACCOUNT describes"),
            ("stores", SOURCE + "DESCRIPTION COBOL cust.cpy AS X;" +
             TARGET.replace("GROUP BANK", "X"), "OUT is described by none of the segments"),
            ("options", "CDCOP('I','U')", ":1:22", "expected ,"),
            ("options", "ISO8601 PRECISION 7", ":1:27", "0 to 6"),
            ("options", "METADATA (seq, user_id)", ":1:24", "user_id"),
            ("options", "METADATA (seq AS Path)", "two members named Path"),
            ("options", "METADATA (seq AS 'la:te')", "two members named la:te"),
            ("options", "METADATA (seq AS 'after\u2013image')", "two members named after"),
            ("options", "METADATA (user_data)", "nothing gives user_data a value"),
            ("options", "NAMESPACE 'open", ":1:19", "no closing quote"),
            ("options", "NAMESPACE %01", "%00 to %99"),
            ("options", "TURBO", "unknown option TURBO"),
            ("body", "ACCT-NO = 'x'", ":11:1", "mapping to fields is not supported"),
            ("body", "OUTMSG(0, CDCUID(FEED))", ":11:11", "CDCUID is not supported"),
            ("body", "IF 1 = 2 { OUTMSG(0, JULIAN(ACCT-NO)) }", ":11:22", "JULIAN"),
            ("body", "IF ACCT-BAL + 1 > 2 { }", "arithmetic"),
            ("body", "IF ACCT-BAL = 'x' { }", "not one"),
            ("body", "IF ACCT-BAL { }", "not a condition"),
            ("body", "REPLICATE(OUTT)", ":11:11", "Did you mean OUT?"),
            ("body", "REPLICATE(OUT, ACCOUNT)", "also reached for changes to CUSTOMER"),
            ("body", "SETURL(OUT, ACCT-NO)", "depends on the data"),
            ("body", "REMAP(FEED, CUSTOMER, 'x')", "REMAP of anything but")]:
        result = run(script(**{part: contents}), status=1).says("engine.sqd:", *phrases)
        equal(result.out, b"")
    run("", status=1).says("no PROCESS")


@test
def carried_state():
    """A script whose result would depend on an earlier change is refused."""
    for body in ["V = STRING(V, 'x')", "IF ACCT-BAL > 0 { V = 'y' } IF V = 'y' { REPLICATE(OUT) }",
                 "IF RECNAME(FEED) = 'CUSTOMER' { V = CUST-NAME } OUTMSG(0, V)",
                 "IF CDCOP(FEED) = 'I' { SETURL(OUT, 'x') } REPLICATE(OUT)"]:
        run(script(body, fields="DECLARE V 9 'n';"), status=1) \
            .says("engine.sqd:11:", "what an earlier change left")


@test
def limits():
    """A script past a limit is refused quickly, and a long flat one is not."""
    def procedures(count, body):
        return "".join(f"CREATE PROC P{n} AS SELECT {{ {body.format(n + 1)} }} FROM FEED;"
                       for n in range(count)) + f"CREATE PROC P{count} AS SELECT {{ }} FROM FEED;"

    write("self.sqd", "#INCLUDE self.sqd")
    for n in range(12):
        write(f"{n}.sqd", f"#INCLUDE {n + 1}.sqd\n" * 9)
    write("12.sqd", "")
    for body, fields, cause in [
            ("", "#INCLUDE self.sqd", "nested more than 16"),
            ("", "#INCLUDE 0.sqd", "longer than 16"),
            ("{" * 9999, "", "more than 100 deep"),
            ("IF " + "NOT (" * 9999, "", "more than 100 deep"),
            ("CALLPROC(P0)", procedures(1, "CALLPROC(P0)"), "calls itself"),
            ("CALLPROC(P0)", procedures(60, "CALLPROC(P{0}) CALLPROC(P{0})"), "too large"),
            ("REPLICATE(OUT)" * 1001, "", "more than 1000"),
            ("OUTMSG(0, " + "C2X(" * 40 + "CUST-ID" + ")" * 41, "", "longer than 1")]:
        run(script(body, fields=fields), status=1).says(cause)
    anyone = " OR ".join(f"CUST-ID = 'C{n:05}'" for n in range(3000))
    equal(len(run(script(f"IF {anyone} {{ REPLICATE(OUT) }}")).changes), 1)


@test
def damaged():
    """A script with tokens lost, doubled or swapped is run or refused, and never crashes Weir."""
    tokens = re.findall(r"X?'[^']*'|[\w.:/@-]+|>=|\S", script(
        """CASE RECNAME(FEED) WHEN 'ACCOUNT', 'X' DO CALLPROC(P) END OTHERWISE { V = CUST-ID }
           IF NOT ISNULL(@BEFORE(ACCT-BAL)) OR ACCT-NO = X'40' AND ABS(ACCT-BAL) >= -1.5
               OUTMSG(0, SUBSTR(STRING(V, CDCTSTMP(FEED), C2X(ACCT-NO)), 2, 9))
           SETURL(OUT, 'routed') REPLICATE(OUT)""",
        options="CDCOP('I','U','D'), METADATA (seq AS n, user_data = V), IMAGE (AFTER)",
        fields="""DECLARE V 9 'v'; INVALID FEED.ALLNUM SET '1'; MASK CUST-NAME KEEP 1;
            DESCRIPTION COBOL acct.cpy AS B KEY IS ACCT-NO TOPIC t;
            CREATE PROC P AS SELECT { REMAP(FEED, B, GET_RAW_RECORD(FEED, AFTER)) V = B.ACCT-NO }
            FROM FEED;"""))
    equal(run(" ".join(tokens), CHANGES).changes, [])
    rng = random.Random(SEED)
    for _ in range(int(os.environ.get("WEIR_ROUNDS", 150))):
        broken = list(tokens)
        at = rng.randrange(len(broken))
        broken[at:at + rng.choice([0, 1, 1, 1, 3, 999])] = \
            rng.choices(tokens + ["X'40'", "''", "CDCRAW ( )", "/+", "%(A)"], k=rng.randrange(2))
        result = run(" ".join(broken), CHANGES, status=None)
        assert result.status == 0 or (result.status == 1 and "weir: error: " in result.err), \
            f"{' '.join(broken)}\n{result.err}"


@test
def many_databases():
    """An engine may describe thousands of segments, each with a rule and an arm of a CASE."""
    names = [(f"DB{d}", f"S{d}X{s}") for d in range(100) for s in range(20)]
    descriptions = "BEGIN GROUP BANK;"
    for d in range(100):
        write(f"{d}.dbd", f" DBD NAME=DB{d},ACCESS=HDAM\n" + "".join(
            f" SEGM NAME=S{d}X{s},BYTES=16,PARENT={f'S{d}X0' if s else 0}\n" for s in range(20))
            + " DBDGEN\n")
        descriptions += f"DESCRIPTION IMSDBD {d}.dbd AS DB{d};"
    descriptions += "".join(f"DESCRIPTION COBOL cust.cpy AS {s} FOR SEGMENT {s} IN DATABASE {d};\n"
                            for d, s in names)
    source = script("CASE RECNAME(FEED)" + "".join(f" WHEN '{s}' REPLICATE(OUT)" for _, s in names),
                    descriptions=descriptions + "END GROUP;",
                    fields="".join(f"DROP {s}.CUST-NAME;" for _, s in names))
    last = {**customer(), "database": "DB99", "segment": "S99X0", "key": b""}
    equal(images(run(source, [last])), [{"CUST-ID": "C00042"}])


main()
