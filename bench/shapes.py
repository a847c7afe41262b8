"""The segments that the benchmark converts, each with its own judge of Weir's images.

A shape has `flags()` that describe it to weir, `size` in bytes, and `check(images, segments)`,
which fails unless the parsed images are right for those raw segments.
"""

import dataclasses
import fractions

import peer
from layouts import Binary, Elementary, Group, Occurs, Packed, Reading, Redefines, Text, Zoned
from measure import HELPERS
from weirtest import corpus, equal, write


class National(Elementary):
    def __init__(self, characters):
        self.size = 2 * characters

    def decode(self, raw, _):
        return raw.decode("utf-16-be").rstrip(" ")

    def picture(self):
        return f"PIC N({self.size // 2}) NATIONAL"


@dataclasses.dataclass
class Rounded:
    """Equal to any number within half a step of the exact one."""
    exact: fractions.Fraction
    step: fractions.Fraction

    def __eq__(self, number):
        return abs(fractions.Fraction(number) - self.exact) <= self.step / 2


@dataclasses.dataclass
class HexFloat(Elementary):
    size: int

    def decode(self, raw, _):
        step = fractions.Fraction(16) ** ((raw[0] & 0x7F) - 64 - 14)
        magnitude = step * int.from_bytes(raw[1:].ljust(7, b"\0"), "big")
        return Rounded(-magnitude if raw[0] & 0x80 else magnitude, step)

    def picture(self):
        return f"COMP-{self.size // 4}"


def root_only(name, size, key_bytes, copybook, ccsid):
    dbd = write(HELPERS / f"{name}.dbd", "".join(f" {line}\n" for line in (
        "DBD NAME=BENCHDB,ACCESS=HDAM,EXIT=(*,LOG)", f"SEGM NAME=ROW,BYTES={size}",
        f"FIELD NAME=(ROWKEY,SEQ,U),START=1,BYTES={key_bytes}", "DBDGEN", "END")))
    return [f"--dbd={dbd}", f"--copybook=ROW={copybook}", f"--ccsid={ccsid}"]


class Invented:
    """A key and then these fields, repeated; judged by the tests' own decoder."""
    segment = "ROW"

    def __init__(self, name, fields, repeats=1, ccsid=1047):
        self.name = name
        self.ccsid = ccsid
        self.layout = Group(("row_id", Zoned(10)), *(
            (f"{label}_{n}", Redefines(f"{field.redefined}_{n}", field.field)
             if isinstance(field, Redefines) else field)
            for n in range(1, repeats + 1) for label, field in fields.items()))
        self.size = self.layout.size

    def flags(self):
        copybook = write(HELPERS / f"{self.name}.cpy", self.layout.copybook("ROW"))
        return root_only(self.name, self.size, 10, copybook, self.ccsid)

    def check(self, images, segments):
        equal(images, [self.layout.read(Reading(data, self.ccsid), "") for data in segments])


class Authorization:
    """CardDemo's PAUTDTL1, judged by the peer, whose output has no groups."""
    segment = "PAUTDTL1"
    size = 200

    def flags(self):
        peer.program()
        folder = corpus("carddemo/ims")
        return [f"--dbd={folder / 'DBPAUTP0.dbd'}", "--ccsid=37",
                f"--copybook=PAUTDTL1={folder / 'CIPAUDTY.cpy'}"]

    def extract_flags(self):
        return [f"--copybook={corpus('carddemo/ims/CIPAUDTY.cpy')}", "--ccsid=37"]

    def check(self, images, segments):
        equal([{**image.pop("pa_authorization_key"), **image} for image in images],
              peer.decode(segments))


class FromCorpus:
    """A real copybook that nothing was tuned on. The tests check its values; here only the text
    of one field is compared."""
    segment = "ROW"

    def __init__(self, path, size, key_bytes, probe):
        self.path = path
        self.size = size
        self.key_bytes = key_bytes
        self.probe = probe

    def flags(self):
        return root_only(corpus(self.path).stem, self.size, self.key_bytes, corpus(self.path), 37)

    def check(self, images, segments):
        label, start, end = self.probe
        equal([image[label] for image in images],
              [data[start:end].decode("cp037").rstrip() for data in segments])


MONEY = Packed(11, 2, signed=True)
PERSON = {"first_name": Text(12), "last_name": Text(18), "street": Text(26), "city": Text(16),
          "remark": Text(28)}
MIXED = {"amount": MONEY, "status": Text(1), "open_date": Text(8), "branch_id": Zoned(5),
         "city": Text(16), "item_count": Binary(4), "currency": Text(3), "fee": Zoned(7, 2, True),
         "reference": Text(12), "balance": MONEY}

PAUTDTL1 = Authorization()
TINY = Invented("tiny", {"amount": MONEY, "status": Text(1), "city": Text(13)})
MEDIUM = Invented("medium", MIXED, 3)
WIDE = Invented("wide", MIXED, 15)  # 1,000 bytes, and 150 fields after the key.
HUGE = Invented("huge", MIXED, 62)
TEXT = Invented("text", PERSON, 3)
DOUBLE_BYTE = Invented("double_byte", PERSON, 3, ccsid=939)
NATIONAL = Invented("national", {name: National(text.size) for name, text in PERSON.items()}, 2)
FLOATS = Invented("floats", {"rate": HexFloat(4), "amount": HexFloat(8)}, 12)
PACKED = Invented("packed", {"amount": MONEY, "rate": Packed(7, 4), "total": Packed(15, 2, True),
                             "due_date": Packed(7)}, 12)
OCCURS = Invented("occurs", {"month": Occurs(12, Group(
    ("balance", MONEY), ("status", Text(1)), ("week_count", Occurs(4, Binary(4)))))}, 2)
BINARY = Invented("binary", {"item_count": Binary(4), "total": Binary(9, signed=True),
                             "account_no": Binary(9)}, 12)
DEPENDING = Invented("depending", {**MIXED, "lines": Zoned(1), "line": Occurs(8, Group(
    ("amount", MONEY), ("status", Text(1)), ("reference", Text(12))), "lines_1")})
REDEFINES = Invented("redefines", {
    "person": Group(("last_name", Text(18)), ("birth_date", Zoned(8)), ("city", Text(14))),
    "firm": Redefines("person", Group(("company", Text(18)), ("tax_id", Text(8)),
                                      ("town", Text(14)))),
    "amount": MONEY}, 4)
TRANSACTION = FromCorpus("carddemo/cpy/CVTRA06Y.cpy", 350, 16, ("dalytran_desc", 32, 132))
CUSTOMER = FromCorpus("carddemo/cpy/CVCUS01Y.cpy", 500, 9, ("cust_last_name", 59, 84))
