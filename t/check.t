#!/usr/bin/python3
"""weir check: layouts, capture settings, and what it makes of data."""

import os
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
import model
from dbdsource import dbd, unload
from weirtest import EXAMPLES, SEED, corpus, equal, main, parse_json, test, weir, write

FULL_EXIT = "(*,KEY,DATA,NOPATH,(CASCADE,KEY,DATA,NOPATH),LOG)"
BANK = ["--dbd", EXAMPLES / "bank.dbd", *(f"--copybook={name.upper()}={EXAMPLES / name}.cpy"
                                          for name in ("customer", "account", "card", "posting"))]


def check(*arguments, status=0):
    return parse_json(weir("check", "--json", *arguments, status=status).out)


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def found(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def copybook(*entries):
    return write("test.cpy", "".join(f"       {entry}.\n" for entry in entries))


def family(operands, *exits):
    """Three generations, each with a unique key and, if one is given, an EXIT of its own."""
    statements = []
    for name, parent, own in zip(("ROOT", "CHILD", "LEAF"), ("0", "ROOT", "CHILD"), (*exits, "", "", "")):
        statements += [f"SEGM  NAME={name},PARENT={parent},BYTES=2,EXIT={own}",
                       "FIELD NAME=(K,SEQ,U),START=1,BYTES=2"]
    return dbd(*statements, operands=operands)


ORDER = ("01 ORDER", "  05 ID PIC 9(4)", "  05 FILLER PIC X(14)", "  05 KIND PIC X",
         "    88 RUSH VALUE 'R'", "  05 LINE-ITEM OCCURS 2", "    10 PRICE PIC S9(3)V99 COMP-3",
         "    10 RAW REDEFINES PRICE PIC XXX")


@test
def layout_json():
    """--json lists every item but level 88s, in source order, with its first occurrence"""
    fields = [("ORDER", "ORDER", 0, 25, "group"), ("ID", "ID", 0, 4, "zoned(4)"),
              ("FILLER", "FILLER", 4, 14, "text"), ("KIND", "KIND", 18, 1, "text"),
              ("LINE-ITEM", "LINE-ITEM", 19, 3, "group"),
              ("PRICE", "LINE-ITEM.PRICE", 19, 3, "signed packed(5,2)"),
              ("RAW", "LINE-ITEM.RAW", 19, 3, "text")]
    equal(check("--copybook", copybook(*ORDER)), {"findings": [], "layouts": [
        {"name": "ORDER", "segment": None, "bytes": 25,
         "fields": [dict(zip(("name", "path", "offset", "bytes", "type"), f)) for f in fields]}]})


@test
def layout_table():
    """the table shows offsets in hex too, as a compiler's map does"""
    equal(weir("check", "--copybook", copybook(*ORDER)).out.decode().splitlines()[3:], [
        "  Offset     Hex   Bytes  Field        Type",
        "       0  000000      25  ORDER        group",
        "       0  000000       4    ID         zoned(4)",
        "       4  000004      14    FILLER     text",
        "      18  000012       1    KIND       text",
        "      19  000013       3    LINE-ITEM  group, occurs 2",
        "      19  000013       3      PRICE    signed packed(5,2)",
        "      19  000013       3      RAW      text, redefines PRICE",
        "",
        "Nothing to report."])


@test
def exit_forms():
    """each form of EXIT= is read with IBM's defaults"""
    named = "({},KEY,DATA,NOPATH,(CASCADE,KEY,DATA,NOPATH),NOLOG)".format
    no_cascade = "(*,KEY,DATA,NOPATH,(NOCASCADE),LOG)"
    for written, effective in [
        ("*", FULL_EXIT), ("(*,LOG)", FULL_EXIT), ("(*,,,,,)", FULL_EXIT),
        ("NONE", "NONE"), ("(NONE)", "NONE"), ("", "NONE"),
        ("MYEXIT", named("MYEXIT")),
        ("((EXITA),(EXITB))", f"({named('EXITA')},{named('EXITB')})"),
        ("((*,LOG,KEY,DATA,NOPATH,NOCASCADE))", no_cascade),
        ("((*,LOG),(NOCASCADE))", no_cascade),
        ("(*,(NOCASCADE,KEY,PATH,NODLET))", no_cascade),
        ("(*,KEY,PATH,(CASCADE,KEY,PATH),LOG)", "(*,KEY,DATA,PATH,(CASCADE,KEY,DATA,PATH),LOG)"),
        ("(*,NODATA,(CASCADE,NOKEY,DLET,NOBEFORE),INPOS)",
         "(*,KEY,NODATA,NOPATH,(CASCADE,NOKEY,DATA,NOPATH),NOBEFORE,INPOS,LOG)"),
    ]:
        equal(check("--dbd", family(f"EXIT={written}"))["layouts"][0]["exit"], effective, written)


@test
def exit_inheritance():
    """a SEGM's EXIT= replaces the DBD's for that segment alone"""
    report = check("--dbd", family("ACCESS=HDAM,EXIT=(*,LOG)", "", "NONE"))
    equal([layout["exit"] for layout in report["layouts"]], [FULL_EXIT, "NONE", FULL_EXIT])
    [finding] = report["findings"]
    equal((finding["kind"], finding["segment"], finding["line"], finding["hint"]),
          ("not_logged", "CHILD", 4, f"On the SEGM statement, code EXIT={FULL_EXIT}"))


@test
def losing_exits():
    """each setting that loses changes gets a warning, which the line that it gives cures"""
    for access, written, kind in [
        ("HDAM", "", "not_logged"), ("HDAM", "(MYEXIT,PATH)", "not_logged"),
        ("HDAM", "(*,NOLOG)", "not_logged"), ("HDAM", "(*,NOKEY)", "nokey"),
        ("HDAM", "(*,NODATA)", "nodata"), ("HDAM", "(*,NODLET)", "nodlet"),
        ("HDAM", "(*,NOBEFORE)", "nobefore"), ("HDAM", "(*,PATH,NOCASCADE)", "nocascade"),
        ("HDAM", "(*,(CASCADE,NOKEY))", "cascade_nokey"),
        ("HDAM", "(*,(CASCADE,NODATA))", "cascade_nodata"),
        ("HDAM", "((MYEXIT,LOG),(*))", "logged_twice"), ("DEDB", "(*,LOG)", "nofld"),
    ]:
        report = check("--dbd", family(f"ACCESS={access},EXIT={written}"))
        equal(kinds(report), [kind], written)
        remedy = report["findings"][0]["hint"].removeprefix("On the DBD statement, code ")
        equal(kinds(check("--dbd", family(f"ACCESS={access},{remedy}"))), [], remedy)
        for kept in ("MYEXIT", ",PATH"):
            equal(kept in remedy, kept in written, f"{kept} in {remedy}")
    equal(kinds(check("--dbd", family("ACCESS=HDAM,EXIT=*", "(*,NOCASCADE)"))), [], "of a root")
    equal(kinds(check("--dbd", family("ACCESS=INDEX"))), ["not_captured"])


@test
def spooling_exit():
    """a DBD that captures by Weir's exit is judged by that exit, and is not told to log"""
    [note] = check("--dbd", family("ACCESS=HDAM,EXIT=(SQDICDCL)"))["findings"]
    equal((note["severity"], note["kind"]), ("note", "spool_only"))
    report = check("--dbd", family("ACCESS=HDAM,EXIT=(SQDICDCL,PATH,NOCASCADE)"))
    equal(kinds(report), ["spool_only", "nocascade"])
    equal(report["findings"][1]["hint"], "On the DBD statement, code "
          "EXIT=(SQDICDCL,KEY,DATA,PATH,(CASCADE,KEY,DATA,NOPATH),NOLOG)")
    equal(kinds(check("--dbd", family("ACCESS=HDAM,EXIT=((SQDICDCL,NODATA),(*))"))), [])


@test
def units_left_out():
    """units that are open at the end, or dropped as partial, are counted"""
    log = imslog.Log()
    row = imslog.insert("OTHERDB", "ROOT", b"AB", key=b"AB")
    log.commit(row)
    log.commit(row)
    log.unit().call(row)
    log.unit().call(row)
    partial = bytearray(log.bytes())
    partial[32] &= ~imslog.FIRST_CALL
    report = check(*BANK, "--skip-partial", write("a.slds", bytes(partial)))
    equal([found(report, kind)[0]["count"] for kind in ("open_units", "partial_units")], [2, 1])


@test
def vague_keys():
    """a key that is not unique is named for its segment and all below it"""
    report = check("--dbd", dbd("SEGM  NAME=ROOT,BYTES=2", "FIELD NAME=(K,SEQ),START=1,BYTES=2",
                                "SEGM  NAME=TWIN,PARENT=ROOT,BYTES=2", "FIELD NAME=(K,SEQ,M),START=1,BYTES=2",
                                "SEGM  NAME=LEAF,PARENT=TWIN,BYTES=2", "FIELD NAME=(K,SEQ),START=1,BYTES=2",
                                "SEGM  NAME=NOKEY,PARENT=ROOT,BYTES=2"))
    equal([(f["kind"], f["segment"]) for f in report["findings"]],
          [("key_not_unique", name) for name in ("TWIN", "LEAF", "NOKEY")])


def check_carddemo(details):
    ims = corpus("carddemo/ims")
    return check("--dbd", ims / "DBPAUTP0.dbd", f"--copybook=PAUTSUM0={ims / 'CIPAUSMY.cpy'}",
                 f"--copybook=PAUTDTL1={details}", "--ccsid=37",
                 ims / "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat")


@test
def real_unload():
    """in the real unload, only the seven blank packed fields of the last root are invalid"""
    report = check_carddemo(corpus("carddemo/ims/CIPAUDTY.cpy"))
    equal([layout["records"] for layout in report["layouts"]], [22, 202])
    equal(kinds(report), ["nocascade"] + ["invalid_values"] * 7)
    for finding in report["findings"][1:]:
        equal((finding["segment"], finding["count"]), ("PAUTSUM0", 1))
        assert "blanks" in finding["hint"], finding
    equal((report["findings"][1]["field"], report["findings"][1]["samples"]),
          ("PA-ACCT-ID", ["404040404040"]))


def resized(text, name, change):
    """The copybook with that field so many bytes longer."""
    def resize(match):
        step = 2 if "COMP-3" in match[3] else 1
        return f"{match[1]}{int(match[2]) + change * step:02}{match[3]}"

    return re.sub(rf"( {name} +PIC +S?[X9]\()(\d+)(\).*)", resize, text)


@test
def short_field():
    """with any one field of CIPAUDTY a byte shorter, the real unload shows the place"""
    text = corpus("carddemo/ims/CIPAUDTY.cpy").read_text()
    names = re.findall(r"(PA-[\w-]+) +PIC +S?[X9]\((?!01)", text)
    equal(len(names), 25)
    for name in names:
        report = check_carddemo(write("short.cpy", resized(text, name, -1)))
        # Only blanks, letters and the filler come after these two, which leave no trace.
        hidden = name in ("PA-TRANSACTION-ID", "PA-FRAUD-RPT-DATE")
        [finding] = found(report, "short_at_end" if hidden else "shifted")
        suspects = [path.split(".")[-1] for path in finding["suspects"]]
        assert finding["shift"] == 1 and name in suspects and name in finding["hint"], finding
        assert len(suspects) <= 6, finding
        if name in ("PA-AUTH-TIME-9C", "PA-TRANSACTION-AMT", "PA-APPROVED-AMT"):
            equal(suspects, [name])
        equal(len(found(report, "short_copybook")), 1)


@test
def hidden_shift():
    """a shift is found when the filler makes up for it, and none when only the filler is short"""
    text = corpus("carddemo/ims/CIPAUDTY.cpy").read_text()
    for change in (-3, 1, 2):
        wrong = resized(resized(text, "PA-CARD-NUM", change), "FILLER", -change)
        [finding] = found(check_carddemo(write("wrong.cpy", wrong)), "shifted")
        assert finding["shift"] == -change and "PA-CARD-NUM" in finding["suspects"], finding
    for change in (-1, -2, -16):
        equal(found(check_carddemo(write("cut.cpy", resized(text, "FILLER", change))), "shifted"), [])


@test
def real_extracts():
    """real extracts fit their copybooks, but not each other's, nor once they are ASCII"""
    def check_extract(name, data, status=0):
        return check("--copybook", corpus(f"carddemo/cpy/{name}.cpy"), "--ccsid=37", data, status=status)

    for name, data_set in [("CVACT01Y", "ACCTDATA"), ("CVACT02Y", "CARDDATA"), ("CVCUS01Y", "CUSTDATA"),
                           ("CVEXPORT", "EXPORT.DATA"), ("CVTRA06Y", "DALYTRAN")]:
        [data] = corpus("carddemo/ebcdic").glob(f"*.{data_set}.PS")
        equal(kinds(check_extract(name, data)), [], name)
    equal(kinds(check_extract("CVACT01Y", data))[0], "misfit")
    lines = corpus("carddemo/ascii/dailytran.txt")
    equal(kinds(check_extract("CVTRA06Y", lines, status=1))[0], "text_transfer")
    joined = write("joined", b"".join(lines.read_bytes().splitlines()))
    equal(kinds(check_extract("CVTRA06Y", joined))[0], "text_transfer")


@test
def wrong_record_length():
    """when a short field keeps an extract from being cut into records, the field is still found"""
    rng = random.Random(SEED)
    data = write("data", b"".join("ABCD".encode("cp037") + bytes.fromhex(f"{rng.randrange(10**5):05}C")
                                  for _ in range(101)))
    short = copybook("05 NAME PIC X(3)", "05 AMOUNT PIC S9(5) COMP-3")
    [finding] = found(check("--copybook", short, data, status=1), "shifted")
    equal((finding["field"], finding["shift"], finding["suspects"]), ("AMOUNT", 1, ["NAME"]))


@test
def invalid_values():
    """invalid values are counted by field, with a few distinct samples and what they share"""
    path = copybook("05 NAME PIC XX", "05 PLAIN PIC 99", "05 ZEROS PIC S9(3) COMP-3", "05 N PIC 9",
                    "05 T PIC X OCCURS 0 TO 1 DEPENDING ON N")
    rows = ["C1C2F1D1123CF1C1", "C1C2F1D10000F1C1", "C1C2F1D20000F2C1", "C1C2F1D3123CF1C1", "C1C2F1D4123CF1C1"]
    data = write("data", bytes.fromhex("".join(rows)))
    findings = check("--copybook", path, data)["findings"]
    equal([(f["field"], f["count"], f.get("samples")) for f in findings],
          [("PLAIN", 5, ["F1D1", "F1D2", "F1D3"]), ("ZEROS", 2, ["0000"]), ("T", 1, None)])
    for finding, cause in zip(findings, ["lack its S", "low-values", "DEPENDING ON"]):
        assert cause in finding["hint"], finding
    report = weir("check", "--copybook", path, data).out.decode()
    assert "is invalid in 2 of 5 values\n    For example X'0000'." in report, report


@test
def concealed_values():
    """no sample is shown from a layout in which a script conceals a field"""
    data = write("data", bytes.fromhex("F1F2F3C1"))
    script = weir("convert", "--copybook", copybook("05 PIN PIC 9(4)"), "--print-script").out.decode()
    masked = script.replace("PROCESS INTO", "MASK RECORD.PIN;\nPROCESS INTO")
    for text, samples in [(script, ["F1F2F3C1"]), (masked, None)]:
        [finding] = check("--script", write("test.sqd", text), data)["findings"]
        equal((finding["count"], finding.get("samples")), (1, samples))


@test
def wrong_dbd():
    """data that convert would stop at is counted, the rest is still judged, and the status is 1"""
    path = dbd("SEGM  NAME=ROOT,BYTES=(4,3)", "FIELD NAME=(K,SEQ),START=3,BYTES=1,TYPE=P")
    data = write("data", unload("ROOT", [b"\0\3\x1c", b"\0\5\x2cAB", b"\0\3\x40"]))
    result = weir("check", "--json", "--dbd", path, data, status=1).says("5 bytes", "at most 4")
    equal([(f["kind"], f.get("count")) for f in parse_json(result.out)["findings"]],
          [("invalid_values", 1), ("dbd_misfit", 1), ("stop", None)])
    told = weir("check", "--dbd", path, data, status=1)
    equal((told.out.decode() + told.err).count("at most 4"), 1)
    assert b"Nothing to report" not in weir("check", "--dbd", path, "missing", status=1).out


@test
def logs():
    """a log's committed changes are judged, and those of other databases are counted"""
    weir("simulate", *BANK, "--changes=2000", f"--seed={SEED}", "--to", "log")
    changes = model.expected({"IMS": "log"})
    report = check(*BANK, "log")
    equal(report["findings"], [])
    for layout in report["layouts"]:
        equal(layout["records"], sum(c["object_name"] == layout["segment"] for c in changes))
    [finding] = check("--dbd", family("EXIT=*"), "log")["findings"]
    equal((finding["kind"], finding["count"]), ("other_databases", len(changes)))


@test
def names_that_never_match():
    """a script's test for an operation or a segment that cannot occur is pointed out"""
    script = weir("convert", *BANK, "--print-script").out.decode().replace("CDCOP('I','U','D'),", "")

    def warnings(test):
        text = script.replace("REPLICATE(TARGET)", f"{test} {{ REPLICATE(TARGET) }}")
        return weir("check", "--script", write("bank.sqd", text))

    warnings("IF CDCOP() = 'U'").says("CDCOP is never 'U': it is 'I', 'R' or 'D'")
    warnings("CASE RECNAME() WHEN 'CARD', 'customer'").says("never 'customer'; did you mean 'CUSTOMER'?")
    warnings("IF IMSDBD() <> 'PAYROLL'").says("IMSDBD is never 'PAYROLL'")
    equal(warnings("IF CDCOP() = 'R' AND IMSSEG() = 'CARD  ' AND IMSDBD() >= 'B'").err, "")


main()
