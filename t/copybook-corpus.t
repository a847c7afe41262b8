#!/usr/bin/python3
"""Published copybooks and data sets give their published answers."""

import os
import re
import sys
import unicodedata
from decimal import Context, Decimal
from xml.etree import ElementTree

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from cobol import convert, layout_of, number, with_rdw
from weirtest import corpus, equal, main, parse_json, parse_lines, test, weir, write

WIDE = Context(prec=64)


def images(copybook, data, *options, ccsid=37):
    return [c["after_image"] for c in convert(copybook, data, *options, ccsid=ccsid)]


def leaves(value, path=""):
    """Each elementary value that is not null, by its path in lower case."""
    if isinstance(value, (dict, list)):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {p: v for key, item in items
                for p, v in leaves(item, f"{path}/{key}".lower()).items()}
    return {} if value is None else {path: value}


def as_published(value, published, clean):
    if isinstance(published, str):
        return clean(value)
    if isinstance(value, str):  # A long number, or an edited one whose point may be implied.
        digits = number(re.sub(r"[-+ ]", "", value)).copy_sign(-1 if "-" in value else 1)
        return digits if "." in value else digits.scaleb(Decimal(published).as_tuple().exponent,
                                                         WIDE)
    return value


def cobrix_trim(text):
    return "".join(c if c >= " " else " " for c in text).strip()


def compare(records, answers, clean=cobrix_trim, left_out=lambda path, answer: False):
    """Every field of every answer, and no field more than `left_out` allows."""
    assert 0 < len(answers) <= len(records)
    for i, (record, answer) in enumerate(zip(records, answers)):
        wanted = {path: clean(value) if isinstance(value, str) else value
                  for path, value in leaves(answer).items()
                  if not re.match("/(file_id|record_id|record_byte_length|seg_id)", path)}
        got = {path: as_published(value, wanted[path], clean) if path in wanted else value
               for path, value in leaves(record).items()
               if path in wanted or not left_out(path, wanted)}
        equal(sorted(got.items()), sorted(wanted.items()), f"record {i}")


def cobrix(name):
    return parse_lines(corpus("cobrix").joinpath(name).read_bytes())


def overpunched(text, scale):
    signs = "{ABCDEFGHI}JKLMNOPQR"
    if text[-1] in signs:
        code = signs.index(text[-1])
        text = "-" * (code // 10) + text[:-1] + str(code % 10)
    return Decimal(text).scaleb(-scale)


def cut_by_pictures(copybook, line):
    """Reads a line of text by a flat copybook of DISPLAY fields, without Weir."""
    record, offset = {}, 0
    for name, picture in re.findall(r"^ +05 +(\S+) +PIC +(\S+)\.", copybook.read_text(), re.M):
        picture = re.sub(r"(.)\((\d+)\)", lambda m: m[1] * int(m[2]), picture)
        size = len(re.sub("[SV]", "", picture))
        text, offset = line[offset:offset + size], offset + size
        if name != "FILLER":
            record[name.replace("-", "_")] = (
                text if "X" in picture else overpunched(text, len(picture.partition("V")[2])))
    return record


@test
def carddemo_extracts():
    """CardDemo's six extracts equal their ASCII copies."""
    for data, copybook, answer, count in [
        ("ACCTDATA", "CVACT01Y", "acctdata", 50), ("CARDDATA", "CVACT02Y", "carddata", 50),
        ("CARDXREF", "CVACT03Y", "cardxref", 50), ("CUSTDATA", "CVCUS01Y", "custdata", 50),
        ("TRANTYPE", "CVTRA03Y", "trantype", 7), ("DALYTRAN", "CVTRA06Y", "dailytran", 300),
    ]:
        copybook = corpus(f"carddemo/cpy/{copybook}.cpy")
        lines = corpus(f"carddemo/ascii/{answer}.txt").read_text().splitlines()
        if data == "ACCTDATA":  # The one place where the two copies differ.
            lines[48] = lines[48][:102] + "ZEROAPR   " + lines[48][112:]
        records = images(copybook, corpus(f"carddemo/ebcdic/AWS.M2.CARDDEMO.{data}.PS"))
        equal((len(records), len(lines)), (count, count))
        compare(records, [cut_by_pictures(copybook, line) for line in lines], str.rstrip)


@test
def carddemo_export():
    """CardDemo's export has its five kinds of record, and the amounts of the daily transactions."""
    records = images(corpus("carddemo/cpy/CVEXPORT.cpy"),
                     corpus("carddemo/ebcdic/AWS.M2.CARDDEMO.EXPORT.DATA.PS"))
    kinds = [r["export_rec_type"] for r in records]
    equal({kind: kinds.count(kind) for kind in kinds}, dict(C=50, A=50, X=50, T=300, D=50))
    equal(sum(r["export_transaction_data"]["exp_tran_amt"] for r in records
              if r["export_rec_type"] == "T"), Decimal("104801.54"))


@test
def carddemo_unload():
    """CardDemo's IMS unload has its known values, and its last root's blank numbers are invalid."""
    folder = corpus("carddemo/ims")
    changes = weir("convert", "--ccsid=37", "--dbd", folder / "DBPAUTP0.dbd",
                   f"--copybook=PAUTSUM0={folder}/CIPAUSMY.cpy",
                   f"--copybook=PAUTDTL1={folder}/CIPAUDTY.cpy",
                   folder / "AWS.M2.CARDDEMO.IMSDATA.DBPAUTP0.dat").changes
    roots, details = ([c["after_image"] for c in changes if c["object_name"] == name]
                      for name in ("PAUTSUM0", "PAUTDTL1"))
    parents = [c["parent_key"]["pautsum0"]["pa_acct_id"] for c in changes if "parent_key" in c]
    equal((len(roots), len(details)), (22, 202))
    equal({r["pa_acct_id"]: r["pa_approved_auth_cnt"] for r in roots[:-1]},
          {account: parents.count(account) for account in parents})
    equal([roots[0][f"pa_{name}"] for name in ("credit_limit", "credit_balance", "account_status")],
          [2022, Decimal("9.44"), ["", "", "", "", "00"]])
    equal([details[0][f"pa_{name}"] for name in ("card_num", "merchant_name", "authorization_key")],
          ["9680294154603697", "Amazon.com",
           {"pa_auth_date_9c": 76699, "pa_auth_time_9c": 998747444}])
    for name in ("pa_transaction_amt", "pa_approved_amt"):
        equal(sum(detail[name] for detail in details), Decimal("1838.30"))
    equal([len(c.get("invalid", ())) for c in changes], [0] * 223 + [7])


@test
def clients():
    """Each client record, in the view that its type picks, equals its line of text."""
    folder = corpus("mainframe-data-utilities")
    records = images(folder / "COBKS05.cpy", folder / "CLIENT.EBCDIC.txt")
    lines = (folder / "CLIENT.ASCII.txt").read_text().splitlines()
    equal((len(records), len(lines)), (221, 221))
    for record, line in zip(records, lines):
        key = record["client_key"]
        view = ("client_header", "client_main", "client_address")[key["client_type"]]
        got = [*key.values(), *record[view].values()]
        equal(got, [text if isinstance(value, str) else Decimal(text)
                    for value, text in zip(got, line.split("|")[:-1], strict=True)])


@test
def coboltojson():
    """Packed sales, and variable records with DEPENDING ON, equal CobolToJson's output."""
    for copybook, data, answer, options, count in [
        ("DTAR020.cbl", "DTAR020.bin", "DTAR020_DataN.json", [], 379),
        ("FCUSDAT.cbl", "ZOS.FCUSTDAT_150.vb.bin", "ZOS.FCUSTDAT_150.json", ["--framing=rdw"], 150),
    ]:
        folder = corpus("coboltojson")
        records = images(folder / copybook, folder / data, *options)
        [answers] = parse_json((folder / answer).read_text()).values()
        equal((len(records), len(answers)), (count, count))
        compare(records, answers, str.rstrip)


@test
def cobrix_fixed():
    """Cobrix's accounts and transactions equal its output."""
    folder = corpus("cobrix")
    compare(images(folder / "test1/test1_copybook.cob", folder / "test1/example.bin"),
            cobrix("test1/test1.txt"))
    records = images(folder / "test3/test3_copybook.cob", folder / "test3/TRAN2.AUG31.DATA.dat")
    equal(len(records), 1000)
    compare(records, cobrix("test3/test3.txt"))
    compare(records, cobrix("test3/test3_trim_none.txt"), lambda text: cobrix_trim("." + text))


@test
def cobrix_code_pages():
    """Arbitrary bytes give Cobrix's printable characters in four code pages."""
    def printable(text):
        return "".join(" " if unicodedata.category(c) == "Cc" else c for c in text).rstrip(" ")

    folder = corpus("cobrix/test9")
    for ccsid, name in ((37, "037_ext"), (273, "273"), (500, "500"), (1140, "1140")):
        compare(images(folder / "test9_copybook.cob", folder / "TRAN.APR14.NPT.DATA.dat",
                       ccsid=ccsid), cobrix(f"test9/test9_cp{name}.txt"), printable)


def reframed(path, size_of):
    """Cobrix's record headers exist on no mainframe, so they are replaced by descriptor words."""
    data, records = path.read_bytes(), []
    while data:
        end = 4 + size_of(data[:4])
        records.append(with_rdw(data[4:end]))
        data = data[end:]
    return write("records.dat", b"".join(records))


@test
def cobrix_segments():
    """Records of seven sizes give Cobrix's values, in the view that it shows of each."""
    folder = corpus("cobrix/test17")
    data = reframed(folder / "HIERARCHICAL.DATA.RDW.dat", lambda h: int.from_bytes(h[2:], "little"))
    records = images(folder / "test17_hierarchical.cob", data, "--framing=rdw")
    equal(len(records), 951)
    answers = cobrix("test17/test17a.txt")
    for office in (answer["OFFICE"] for answer in answers if "OFFICE" in answer):
        for name, digits in (("FLOOR", 3), ("ROOM_NUMBER", 4)):
            if len(str(office[name])) < digits:  # Padded with X'00', which is no zoned number.
                office[name] = None
    compare(records, answers, left_out=lambda path, wanted: not any(
        other.split("/")[1] == path.split("/")[1] for other in wanted))


@test
def cobrix_types():
    """Every field of Cobrix's 195 that IBM COBOL has gives Cobrix's value."""
    folder = corpus("cobrix/test6")
    listing = (folder / "test6_layout.txt").read_text()
    sizes = dict(re.findall(r"^ +10 (\w+) .* (\d+)$", listing, re.M))
    # Over 31 digits, or 18 in binary; COMP-0; SIGN with no S; S in an edited picture; and floats
    # that are stored as IEEE 754.
    foreign = re.compile(r"INT14|BIN_S?(INT1[23]|DEC09|DEC10)|NUM_BIN_INT03|"
                         r"S[LT]_STR_DEC01|EDEC|FLOAT|DOUBLE")

    def as_filler(entry):
        name = entry[1].replace("-", "_")
        return f"10 FILLER PIC X({sizes[name]})." if foreign.search(name) else entry[0]

    text = re.sub(r"10  (\S+) .*?\.(?=\s)", as_filler, (folder / "test6_copybook.cob").read_text(),
                  flags=re.S)
    answers = [{name: value for name, value in answer.items() if not foreign.search(name)}
               for answer in cobrix("test6/test6.txt")]
    records = images(write("types.cpy", text), folder / "INTEGR.TYPES.NOV28.DATA.dat")
    equal((len(records), len(answers), len(records[0])), (100, 100, 172))
    compare(records, answers)


# cb2xml takes these, and IBM COBOL does not.
ILLEGAL = {
    "cbl2xml_Test101": "the picture S9.9",
    "cbl2xml_Test201": "End the entry on line 15 with a period",
    "cbl2xml_Test202": "the picture s999pppvp",
    "cpyBitOfEverything": "the picture S9.9",
}


def cb2xml_places(copybook):
    name = re.sub("^cbl2xml_Test(.*)", r"cb2xml_Output\1.xml", copybook.stem)
    data = copybook.with_name(re.sub("^cpy(.*)", r"xmlCpy\1.Xml", name)).read_bytes()
    text = data.decode("utf-8" if data.startswith(b"<") else "cp037")
    root = ElementTree.fromstring(re.sub(r"<\?xml.*?>|[\x00-\x1f\x85]", "", text))
    return [((item.get("name") or "FILLER").upper(), int(item.get("position")) - 1,
             int(item.get("storage-length"))) for item in root.iter("item")]


def weir_places(copybook, *options):
    return [(f["name"].upper(), f["offset"], f["bytes"])
            for f in layout_of(copybook, *options)["fields"]]


def aligned_as_ibm_does(items):
    """By "Slack bytes within records" in IBM's Language Reference, a synchronized binary item of 5
    digits or more goes on a multiple of 4 bytes. cb2xml puts those of 10 or more on one of 8."""
    placed, offset = [], 0
    for name, _, size in items[1:]:
        offset += -offset % min(size, 4) if re.fullmatch(r"NUM\d+", name) else 0
        placed.append((name, offset, size))
        offset += size
    return [(items[0][0], 0, offset), *placed]


@test
def cb2xml():
    """Every legal copybook of cb2xml has its positions, and each of the others is refused."""
    copybooks = sorted(corpus("cb2xml").glob("*.cbl"))
    equal(len(copybooks), 35)
    for copybook in copybooks:
        if copybook.stem in ILLEGAL:
            weir("check", "--copybook", copybook, status=1).says(ILLEGAL[copybook.stem])
            continue
        expected = cb2xml_places(copybook)
        if copybook.stem == "cpyCompSync":
            expected = aligned_as_ibm_does(expected)
        equal(weir_places(copybook), expected, copybook.name)
    for copybook in corpus("cb2xml/ebcdic").glob("*.cbl"):
        equal(weir_places(copybook, "--source-ccsid=37"),
              cb2xml_places(corpus("cb2xml") / copybook.name), copybook.name)


main()
