#!/usr/bin/python3
"""DBD source: real DBDs, the ways that people save them, how fields decode, errors and limits."""

import os
import re
import sys
from decimal import Decimal

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from dbdsource import cards, dbd, unload
from weirtest import EXAMPLES, corpus, equal, main, parse_json, test, weir, write

ROOT = "SEGM  NAME=ROOT,PARENT=0,BYTES=20"
KEY = "FIELD NAME=(KEY,SEQ,U),START=1,BYTES=2"


def layouts(path, *flags):
    report = parse_json(weir("check", "--json", "--dbd", path, *flags).out)
    return {layout["segment"]: layout for layout in report["layouts"]}


def places(layout):
    return [(f["name"], f["offset"], f["bytes"]) for f in layout["fields"]]


def refused(path, place, *phrases):
    weir("check", "--dbd", path, status=1).says(f"{path}:{place}: ", *phrases)


def statements_of(text):
    """A plain reading that is enough for the corpus, where no word is cut between cards."""
    joined = ""
    for line in text.split("\n"):
        if joined or not line.startswith("*"):
            joined += line[:71].strip()
            if not line[71:72].strip():
                yield joined.split(" ")[0], dict(re.findall(r"(\w+)=\(*([^,() ]*)", joined))
                joined = ""


def places_in_source(text):
    """By segment: its size, and each field's name, offset and size of one occurrence."""
    segments = {}
    for operation, keywords in statements_of(text):
        if operation == "SEGM":
            fields, offsets = [], {}
            segments[keywords["NAME"]] = int(keywords["BYTES"]), fields
        elif operation == "FIELD" and keywords["BYTES"] != "0":
            name = keywords.get("EXTERNALNAME") or keywords["NAME"]
            offsets[name] = int(keywords["START"]) - 1 if "START" in keywords else \
                offsets[keywords["PARENT"]] + int(keywords["RELSTART"]) - 1
            fields.append((name, offsets[name],
                           int(keywords["BYTES"]) // int(keywords.get("MAXOCCURS", 1))))
    return segments


@test
def corpus_layouts():
    """every DBD of the corpus parses without a warning, and its layouts agree with its source"""
    paths = [*corpus("carddemo/ims").glob("*.[dD][bB][dD]"), *corpus("ims-bank/dbd").glob("*.asm"),
             *corpus("ims-demodb").glob("DEMOD?"), corpus("ibm-zos-ims/dbdgen02")]
    equal(len(paths), 12)
    for path in paths:
        data = path.read_bytes()
        text = data.decode("cp037").replace("\x85", "\n") if path.name == "dbdgen02" else \
            data.decode().replace("\r", "")
        cases = {keywords["NAME"] for op, keywords in statements_of(text) if op == "DFSCASE"}
        result = weir("check", "--json", "--dbd", path, "--source-ccsid=1047")
        equal(result.err, "", f"messages for {path.name}")
        equal({layout["segment"]: (layout["bytes"], [p for p in places(layout) if p[0] not in cases])
               for layout in parse_json(result.out)["layouts"]}, places_in_source(text), path.name)


@test
def corpus_types():
    """catalog metadata of real DBDs gives the types that it names"""
    found = layouts(corpus("ibm-zos-ims/dbdgen02"), "--source-ccsid=1047") | \
        layouts(corpus("ims-demodb/DEMODB")) | layouts(corpus("ims-bank/dbd/HISTORY.asm"))
    types = {f"{name}.{f['path']}": f["type"] for name in found for f in found[name]["fields"]}
    expected = {
        "HISTORY.TXID": "signed binary(19)",
        "HISTORY.TIME": "text",
        "HISTORY.AMOUNT": "signed packed(15,2)",
        "DEPNDENT.PHONE.PHONENUMBER": "zoned(10)",
        "POLICY.POLICYQUOTE": "binary(8,2)",
        "POLICY.LIFE.TERM": "binary(5)",
        "HOSPITAL.XDOUBLE": "hex float",
        "HOSPITAL.XZONEDDEC1": "signed zoned(4,1)",
        "HOSPITAL.XPACKEDUNSIGNED": "packed(7,2)",
        "HOSPITAL.VANILLAP": "signed packed(7)",
        "HOSPITAL.VANILLAX": "bytes",
        "WARD.PACKEDDATEFIELD": "bytes",
        "MAP.CASE5.TEN_DIGIT_SECURITY.TWO_DIGIT": "text",
    }
    equal({path: types[path] for path in expected}, expected)


@test
def psb():
    """a PSB or a copybook given as a DBD is named for what it is"""
    refused(write("a.psb", cards("PRINT NOGEN", "PCB   TYPE=DB,DBDNAME=X,KEYLEN=4", "END")), "2:10",
            "this is a PSB, not a DBD")
    refused(EXAMPLES / "card.cpy", "1:1", "does not start with a DBD statement")


@test
def saved_forms():
    """a DBD gives the same layouts and exits however it was saved"""
    text = (EXAMPLES / "bank.dbd").read_text()
    lines = text.splitlines()
    numbered = [f"{line:72}{10 * n:08}" for n, line in enumerate(lines, 1)]
    forms = {
        "CRLF": text.replace("\n", "\r\n"),
        "BOM": "\ufeff" + text,
        "UTF-16": text.encode("utf-16"),
        "lower case": text.lower(),
        "sequence numbers": "\n".join(numbered),
        "Ctrl-Z": text + "\x1a",
        "no last newline": text.rstrip("\n"),
        "tabs": re.sub("(?m)^ {8}", "\t", text),
        "title": "The DBD of the bank's (new) database\n=====\n\n" + text,
        "JCL": "//GEN      EXEC DBDGEN,MBR=BANKDB\n//C.SYSIN  DD *\n" + text + "/*\n",
        "blank lines": text.replace("         SEGM", "\n\n         SEGM"),
        "no indent": re.sub("(?m)^ +(SEGM|FIELD|DBDGEN|END)", r"\1", text),
        "EBCDIC cards": "".join(numbered).encode("cp037"),
    }
    expected = layouts(EXAMPLES / "bank.dbd")
    for name, form in forms.items():
        equal(layouts(write("saved.dbd", form), "--source-ccsid=37"), expected, name)
    refused(write("saved.dbd", re.sub("(?m)^ {8}", "\t\t", text)), "3:64", "has tabs")


@test
def continuations():
    """operands may be cut at column 71 anywhere: in a word, a number, a list or a string"""
    for padding in range(56):
        path = dbd(ROOT, f"FIELD REMARKS='{'x' * padding} it''s (A,B) &&',NAME=(LONGNAME,SEQ,U),"
                   "START=11,BYTES=10,DATATYPE=DECIMAL(19,2)")
        equal(layouts(path)["ROOT"]["fields"], [{"name": "LONGNAME", "path": "LONGNAME", "offset": 10,
                                                 "bytes": 10, "type": "signed packed(19,2)"}])


@test
def slips():
    """slips whose meaning is plain are accepted, each with a warning at its place"""
    path = write("test.dbd", "\n".join([
        "LABEL    DBD   NAME=TESTDB,  a remark, with a comma".ljust(71) + "C",
        "            ACCESS=HDAM".ljust(71) + "X",
        "               EXIT=(*,LOG)",
        "         SEGM  NAME=ROOT,PARENT=0,BYTES=20,PIONTER=TWIN",
        "         FIELD NAME=(KEY,SEQ,U),EXTERNALNAME=A_NAME_THAT_IS_RATHER_LONG_INDEED,START=3,BYTES=4",
        "         FIELD NAME=ODD,START=7,BYTES=3,DATATYPE=INT",
        ".* A macro's comment.",
        "         DBDGEN"]))
    result = weir("check", "--json", "--dbd", path)
    result.says("2:13: the continuation starts in column 13", "3:16: this line is only a remark",
                "PIONTER of SEGM; did you mean POINTER?", "5:72: the operands run past column 71",
                "6:10: ODD is shown in hex")
    [layout] = parse_json(result.out)["layouts"]
    equal(places(layout), [("A_NAME_THAT_IS_RATHER_LONG_INDEED", 2, 4), ("ODD", 6, 3)])
    equal(layout["exit"], "NONE")


@test
def errors():
    """each error gives its line, its column and its cause"""
    child = "SEGM  NAME={},PARENT={},BYTES=5".format
    array = "FIELD NAME=A,START=3,DATATYPE=ARRAY,"
    for statements, place, cause in [
        (["SEGMENT NAME=ROOT"], "2:10", "unknown statement SEGMENT"),
        (["COPY  MEMBER"], "2:10", "COPY statement is not supported"),
        (["SEGM  NAME=ROOT,", "      BYTES=20"], "3:16", "column 72"),
        (["SEGM  NAME=ROOT, BYTES=20"], "2:10", "SEGM has no BYTES"),
        (["SEGM  NAME = ROOT"], "2:16", "has no keyword"),
        (["SEGM  NAME=ROOT,BYTES=(20"], "2:32", "parenthesis is not closed"),
        (["SEGM  NAME=ROOT,BYTES=20)"], "2:34", "expected a comma"),
        (["SEGM  REMARKS='open"], "2:24", "no closing quote"),
        (["SEGM  NAME=TOOLONGNAME,BYTES=20"], "2:21", "invalid name"),
        (["SEGM  NAME=ROOT,BYTES=2O"], "2:32", "invalid BYTES '2O'"),
        (["SEGM  NAME=ROOT,BYTES=(10,20)"], "2:36", "invalid minimum"),
        ([ROOT + ",BYTES=30"], "2:50", "BYTES is given twice"),
        ([ROOT + ",ENCODING=UTF-8"], "2:53", "unsupported ENCODING"),
        ([ROOT + ",EXIT=(*,LOGG)"], "2:52", "unknown exit option LOGG"),
        ([ROOT + ",EXIT=(*,(KEY))"], "2:52", "unexpected list"),
        ([ROOT + ",EXIT=((*,LOG),KEY)"], "2:58", "KEY stands alone"),
        ([ROOT, "FIELD NAME=F,BYTES=1"], "3:10", "FIELD has no START"),
        ([ROOT, KEY, "DFSMAP NAME=M,DEPENDINGON=KEY", "DFSCASE NAME=C,MAPNAME=N,CASEID=AB"],
         "5:33", "MAPNAME names N"),
        ([ROOT, KEY, *["DFSMAP NAME=M,DEPENDINGON=KEY"] * 2], "5:22", "two DFSMAP statements"),
        ([KEY], "2:10", "before any SEGM"),
        ([ROOT, "SEGM  NAME=OTHER,BYTES=5"], "3:10", "second root"),
        ([ROOT, child("ROOT", "ROOT")], "3:21", "two segments named ROOT"),
        ([ROOT, child("A", "ROT")], "3:30", "no earlier segment"),
        ([ROOT, child("A", "ROOT"), child("B", "ROOT"), child("C", "A")], "5:30", "hierarchical"),
        ([ROOT, KEY, KEY], "4:26", "already has the sequence field"),
        ([ROOT, "FIELD NAME=F,START=0,BYTES=1"], "3:29", "invalid START"),
        ([ROOT, "FIELD NAME=F,START=20,BYTES=2"], "3:10", "20 to 21, but ROOT has bytes 1 to 20"),
        ([ROOT, KEY + ",TYPE=Q"], "3:54", "unknown TYPE 'Q'"),
        ([ROOT, KEY + ",PARENT=S"], "3:56", "no earlier field"),
        ([ROOT, KEY + ",CASENAME=C"], "3:58", "no DFSCASE"),
        ([ROOT, KEY, "FIELD NAME=F,START=1,BYTES=1,PARENT=KEY"], "4:10", "cannot hold fields"),
        ([ROOT, "DFSMARSH ISSIGNED=N"], "3:10", "does not follow a FIELD"),
        ([ROOT, array + "BYTES=7,MAXOCCURS=2"], "3:10", "elements in 7 bytes"),
        ([ROOT, KEY, array + "BYTES=8,MAXOCCURS=2,DEPENDSON=KEY"], "4:10", "KEY cannot count"),
        ([ROOT, KEY + ",TYPE=H", array + "BYTES=8,MAXOCCURS=2,DEPENDSON=KEY",
          "FIELD NAME=F,START=11,BYTES=1"], "6:10", "STARTAFTER"),
        ([ROOT, KEY, "DFSMAP NAME=M,DEPENDINGON=KEY", "DFSCASE NAME=C,MAPNAME=M,CASEID=ABC"],
         "5:42", "no value of the control field"),
        ([ROOT, "DBDGEN", KEY], "4:10", "after the end"),
        ([ROOT, "END", "DBD   NAME=NEXT"], "4:10", "second DBD"),
    ]:
        refused(dbd(*statements), place, cause)
    refused(write("cut.dbd", cards("DBD   NAME=X", ROOT)), "2:10", "ends without DBDGEN")


@test
def limits():
    """255 segments and 15 levels are accepted, and what passes a limit is refused"""
    def family(count, parent_of):
        return dbd("SEGM  NAME=S1,BYTES=2", *(f"SEGM  NAME=S{n},PARENT=S{parent_of(n)},BYTES=2"
                                              for n in range(2, count + 1)))

    equal(len(layouts(family(15, lambda n: n - 1))), 15)
    refused(family(16, lambda n: n - 1), "17:10", "15 levels")
    equal(len(layouts(family(255, lambda n: 1))), 255)
    refused(family(256, lambda n: 1), "257:10", "255 segments")
    for statements, cause in [
        (["SEGM  NAME=ROOT,BYTES=65536"], "from 1 to 65535"),
        (["SEGM  NAME=ROOT,BYTES=300", "FIELD NAME=(K,SEQ),START=1,BYTES=256"], "limit of 255"),
        ([ROOT + ",EXIT=(" + "(A)," * 9 + "(B))"], "9 exits"),
        ([ROOT + ",RULES=" + "(" * 1000], "nested more than 16 deep"),
        ([ROOT, *["LCHILD " + "," * 999] * 1001], "more than 1000000 operands"),
        ([ROOT, "FIELD NAME=F0,START=1,BYTES=1,DATATYPE=STRUCT",
          *(f"FIELD NAME=F{n + 1},PARENT=F{n},START=1,BYTES=1,DATATYPE=STRUCT" for n in range(50))],
         "deeper than the limit of 50"),
        (["SEGM  NAME=ROOT,BYTES=60000",
          *["FIELD NAME=A,START=1,BYTES=60000,MAXOCCURS=60000,DATATYPE=ARRAY"] * 17],
         "1,000,000 fields"),
    ]:
        weir("check", "--dbd", dbd(*statements), status=1).says(cause)


@test
def logical_children():
    """logical children, virtual ones and system fields are read for what they are"""
    path = dbd(ROOT, KEY, "LCHILD NAME=(LINK,OTHERDB),PAIR=BACK,POINTER=DBLE",
               "FIELD NAME=/SX1", "XDFLD NAME=XNAME,SRCH=KEY,SUBSEQ=/SX1,NULLVAL=C' '",
               "SEGM  NAME=LINK,PARENT=((ROOT,SNGL),(PART,PHYSICAL,PARTDB)),BYTES=12",
               "FIELD NAME=(PARTNO,SEQ,M),START=1,BYTES=8",
               "SEGM  NAME=BACK,PARENT=ROOT,PTR=PAIRED,SOURCE=((LINK,DATA,OTHERDB))",
               "FIELD NAME=(A,SEQ,U),START=1,BYTES=8", "FIELD NAME=(B,SEQ,U),START=9,BYTES=8")
    equal(places(layouts(path)["ROOT"]), [("KEY", 0, 2)])
    report = weir("check", "--dbd", path).out.decode()
    for line in ["Segment LINK of TESTDB: level 2 under ROOT, logical child of PART, 12 bytes",
                 "PARTNO, 8 bytes at offset 0, not unique; 10 bytes with its ancestors'",
                 "Segment BACK of TESTDB: level 2 under ROOT, virtual"]:
        assert line in report, report


def converted(path, *records):
    """The changes for these occurrences of ROOT, given in hex."""
    write("test.unload", unload("ROOT", [bytes.fromhex(record) for record in records]))
    return weir("convert", "--dbd", path, "test.unload").changes


@test
def values():
    """a DBD alone decodes each type of field"""
    fields = [  # Operands, those of DFSMARSH, bytes, and their value.
        ("TYPE=C", "", "C1AD40", "A["),
        ("TYPE=X", "", "00FF", "00FF"),
        ("TYPE=P", "", "123D", -123),
        ("TYPE=H", "", "FFFE", -2),
        ("TYPE=F", "", "00010000", 65536),
        ("DATATYPE=UBYTE", "", "FF", 255),
        ("DATATYPE=BYTE", "", "FF", -1),
        ("TYPE=C,DATATYPE=ULONG", "", "FF" * 8, "18446744073709551615"),
        ("DATATYPE=FLOAT", "", "42640000", 100),
        ("DATATYPE=DECIMAL(4,2)", "", "01234C", Decimal("12.34")),
        ("DATATYPE=DECIMAL(3,1)", "INTERNALTYPECONVERTER=ZONEDDECIMAL", "F1F2D3", Decimal("-12.3")),
        ("DATATYPE=DECIMAL(4,2)", "INTERNALTYPECONVERTER=BINARY,ISSIGNED=N", "8000", Decimal("327.68")),
        ("DATATYPE=TIME", "INTERNALTYPECONVERTER=CHAR,PATTERN='HHmm'", "F0F9F3F0", "0930"),
        ("DATATYPE=DATE", "PATTERN='yyDDD'", "F2F6F0F3F2", "26032"),
        ("DATATYPE=DECIMAL(5,2)", "PATTERN='S999V99'", "12345C", Decimal("123.45")),
        ("DATATYPE=CHAR", "ENCODING=Cp273", "4A", "Ä"),
        ("DATATYPE=CHAR", "ENCODING='UTF-16BE'", "20AC", "€"),
        ("DATATYPE=CHAR", "ENCODING=UTF-8", "41", "41"),
        ("DATATYPE=INT", "USERTYPECONVERTER=class://a.B", "00000001", "00000001"),
    ]
    statements, record = [], ""
    for n, (operands, marshal, data, _) in enumerate(fields):
        statements.append(f"FIELD NAME=F{n},START={len(record) // 2 + 1},BYTES={len(data) // 2},{operands}")
        statements += [f"DFSMARSH {marshal}"] if marshal else []
        record += data
    [change] = converted(dbd(f"SEGM  NAME=ROOT,BYTES={len(record) // 2}", *statements), record)
    equal(change["after_image"], {f"f{n}": field[3] for n, field in enumerate(fields)})


@test
def encodings():
    """a segment's ENCODING outranks the DBD's"""
    for own, letter in [("", "Ä"), (",ENCODING=IBM-037", "¢")]:
        path = dbd("SEGM  NAME=ROOT,BYTES=1" + own, "FIELD NAME=F,START=1,BYTES=1",
                   operands="ACCESS=HDAM,ENCODING=Cp273")
        equal(converted(path, "4A")[0]["after_image"], {"f": letter})


@test
def overlaps():
    """fields may overlap and come in any order; _raw covers holes, and excuses no invalid field"""
    path = dbd("SEGM  NAME=ROOT,BYTES=5", "FIELD NAME=LATE,START=4,BYTES=2,TYPE=P",
               "FIELD NAME=TEXT,START=1,BYTES=2", "FIELD NAME=NUMBER,START=1,BYTES=2,TYPE=P")
    [change] = converted(path, "C1C2004040")
    equal(change["after_image"], {"late": None, "text": "AB", "number": None, "_raw": "C1C2004040"})
    equal(change["invalid"], {"after_image.late": "4040"})


@test
def redefinition():
    """a field with REDEFINES and no START lies where the field that it names does"""
    path = dbd("SEGM  NAME=ROOT,BYTES=4", "FIELD NAME=HEAD,START=1,BYTES=2", "FIELD NAME=TEXT,START=3,BYTES=2",
               "FIELD NAME=NUMBER,REDEFINES=TEXT,BYTES=2,TYPE=P")
    equal([c["after_image"]["number"] for c in converted(path, "C1C2123C")], [123])


@test
def variable_segments():
    """a variable segment's size field needs no _raw, and _raw is as long as each occurrence"""
    segment = "SEGM  NAME=ROOT,BYTES=(6,4)"
    path = dbd(segment, "FIELD NAME=A,START=3,BYTES=2", "FIELD NAME=B,START=5,BYTES=2")
    equal([c["after_image"] for c in converted(path, "0004C1C2", "0006C1C2C3C4")],
          [{"a": "AB"}, {"a": "AB", "b": "CD"}])
    [change] = converted(dbd(segment, "FIELD NAME=A,START=3,BYTES=2"), "0005C1C2C3")
    equal(change["after_image"], {"a": "AB", "_raw": "0005C1C2C3"})
    assert "invalid" not in change


@test
def arrays():
    """what starts after an array of varying size moves with it, and nothing else does"""
    path = dbd("SEGM  NAME=ROOT,BYTES=10", "FIELD NAME=N,START=3,BYTES=1,DATATYPE=BYTE",
               "FIELD NAME=A,START=4,MAXBYTES=6,MINOCCURS=0,MAXOCCURS=3,DEPENDSON=N,DATATYPE=ARRAY",
               "FIELD NAME=X,PARENT=A,RELSTART=1,BYTES=1",
               "FIELD NAME=S,PARENT=A,RELSTART=2,BYTES=1,DATATYPE=STRUCT",
               "FIELD NAME=Y,PARENT=S,RELSTART=1,BYTES=1",
               "FIELD NAME=AFTER,STARTAFTER=A,BYTES=1", "FIELD NAME=FIRST,START=1,BYTES=1")
    record = "C60002C1C2C3C4E90000"
    equal(converted(path, record)[0]["after_image"],
          {"first": "F", "n": 2, "a": [{"x": "A", "s": {"y": "B"}}, {"x": "C", "s": {"y": "D"}}],
           "after": "Z", "_raw": record})


@test
def start_after_an_array():
    """a fixed START after an array of varying size is refused, whichever is declared first"""
    fields = ["FIELD NAME=A,START=2,MAXBYTES=6,MAXOCCURS=3,DEPENDSON=N,DATATYPE=ARRAY",
              "FIELD NAME=Z,START=8,BYTES=2"]
    for order in fields, fields[::-1]:
        path = dbd("SEGM  NAME=ROOT,BYTES=9", "FIELD NAME=N,START=1,BYTES=1,DATATYPE=BYTE", *order)
        weir("check", "--dbd", path, status=1).says("Z has a fixed START, but lies after A")


@test
def continued_comments():
    """one asterisk puts a continued statement out of use, but a row of them hides nothing"""
    path = write("test.dbd", "\n".join([
        " DBD NAME=TESTDB,ACCESS=HDAM", " SEGM NAME=ROOT,BYTES=2",
        "*        FIELD NAME=OLD,".ljust(71) + "X", (" " * 15 + "START=1,").ljust(71) + "X",
        " " * 15 + "BYTES=1", "*" * 80, " " * 15 + "FIELD NAME=NEW,START=1,BYTES=2", " DBDGEN"]))
    equal(places(layouts(path)["ROOT"]), [("NEW", 0, 2)])


@test
def copybooks_that_start_too_late():
    """a copybook that lacks a size field or a logical parent's key is refused, until it has it"""
    child = [ROOT, KEY, "SEGM  NAME=S,PARENT=((ROOT,),(PART,P,PARTDB)),BYTES=12",
             "FIELD NAME=(K,SEQ,U),START=1,BYTES=6"]
    in_dedb = ["SEGM  NAME=S,BYTES=(12,12)", "FIELD NAME=(K,SEQ,U),START=3,BYTES=4"]
    variable = ["SEGM  NAME=S,BYTES=(99,4)"]
    size = "05 FILLER PIC S9(4) COMP."
    for statements, before, lacking, rest, phrase in [
            (child, "", "05 PART-NO PIC X(6).", "05 A PIC 9(3). 05 B PIC 9(3).", "lacks 6 bytes"),
            (in_dedb, "", size, "05 K PIC X(4). 05 A PIC 9(3). 05 B PIC 9(3).", "lacks 2 bytes"),
            (variable, "", size, "05 N PIC S9(4) COMP. 05 T PIC X(5) OCCURS 9 DEPENDING N.", "size field"),
            (variable, "77 MAX-LEN PIC S9(4) COMP.", size, "05 A PIC X(9).", "size field"),
            (variable, "01 W. 05 I PIC S9(4) COMP. 05 J PIC S9(4) COMP.", size, "05 A PIC X(9).", "size field"),
            (variable, "01 SSA. 05 SEG PIC X(8).", size, "05 A PIC X(9).", "size field"),
            (variable, "", size, "05 A PIC X(9). 01 SSA. 05 SEG PIC X(8). 05 Q PIC X(17).", "size field"),
            (variable, "", size, "05 A PIC X(9). 01 MORE. 05 FILLER PIC X(11). 05 B PIC X.", "size field")]:
        path = dbd(*statements, operands="ACCESS=DEDB" if statements is in_dedb else "ACCESS=HDAM")
        for first, status in ("", 1), (lacking, 0):
            write("s.cpy", f"{before}\n01 R.\n{first}\n{rest}\n")
            weir("check", "--dbd", path, "--copybook=S=s.cpy", status=status).says(phrase * status)


@test
def cases():
    """a case is shown only when its control field chooses it, and then must fit"""
    path = dbd("SEGM  NAME=ROOT,BYTES=4", "FIELD NAME=KIND,START=1,BYTES=2",
               "FIELD NAME=BODY,START=3,BYTES=2,TYPE=X", "DFSMAP NAME=M,DEPENDINGON=KIND",
               "DFSCASE NAME=WORD,MAPNAME=M,CASEID=w,CASEIDTYPE=C",
               "FIELD NAME=W,START=3,BYTES=2,CASENAME=WORD",
               "DFSCASE NAME=SUM,MAPNAME=M,CASEID=0001,CASEIDTYPE=X",
               "FIELD NAME=S,START=3,BYTES=2,TYPE=P,CASENAME=SUM")
    changes = converted(path, "A640C1C2", "0001123C", "E640C1C2", "0001C1C2")
    equal([{name: value for name, value in c["after_image"].items() if name not in ("kind", "body")}
           for c in changes], [{"word": {"w": "AB"}}, {"sum": {"s": 123}}, {}, {"sum": {"s": None}}])
    equal([c.get("invalid") for c in changes], [None, None, None, {"after_image.sum.s": "C1C2"}])


@test
def copybook_without_a_segment():
    """a copybook beside a DBD that has no segments is refused, with the way to read such a file"""
    path = write("gsam.dbd", " DBD NAME=SEQFILE,ACCESS=(GSAM,BSAM)\n DATASET DD1=IN\n DBDGEN\n")
    for more in ([], ["--dbd", EXAMPLES / "bank.dbd"]):
        weir("check", "--dbd", path, *more, "--copybook", EXAMPLES / "card.cpy",
             status=2).says("SEQFILE has no segment", "flat extract")


@test
def operand_after_a_blank():
    """an operand that a blank turns into a remark is pointed out; a real remark is not"""
    def check(rest):
        return weir("check", "--dbd", write("test.dbd", " DBD NAME=TESTDB,ACCESS=HDAM\n"
                    f" {ROOT}\n FIELD NAME=A,START=1,BYTES=2{rest}\n DBDGEN\n"))

    for rest, column in ((", TYPE=P", 32), (" ,TYPE=P", 32), (" TYPE=P", 31), (" , type=p", 33)):
        check(rest).says(f"test.dbd:3:{column}: this is only a remark")
    equal(check("   was TYPE=P").err, "")


main()
