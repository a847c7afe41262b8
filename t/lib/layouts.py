"""Record layouts written by hand, and a plain decoder for them that shares nothing with Weir.

A layout is a Group of (name, field) pairs. It decodes to what the manual promises for JSON, and
can print itself as a copybook.
"""

import ctypes
import dataclasses
import decimal
import functools

EXACT_DIGITS_MAX = 15
ABSENT = object()

_libc = ctypes.CDLL(None)
_libc.iconv_open.restype = ctypes.c_void_p


@functools.lru_cache(maxsize=4096)
def decode_text(raw, ccsid):
    """By glibc's tables, since Python lacks most EBCDIC code pages and Weir uses ICU's."""
    converter = ctypes.c_void_p(_libc.iconv_open(b"UTF-8", b"IBM%03d" % ccsid))
    text = ctypes.create_string_buffer(4 * len(raw))
    left, room = ctypes.c_size_t(len(raw)), ctypes.c_size_t(len(text))
    _libc.iconv(converter, *map(ctypes.byref, (
        ctypes.c_char_p(raw), left, ctypes.c_void_p(ctypes.addressof(text)), room)))
    _libc.iconv_close(converter)
    assert left.value == 0, f"{raw.hex()} is not text in code page {ccsid}"
    return text.raw[:len(text) - room.value].decode()


class Reading:
    """A place in a record, and the invalid fields met so far."""

    def __init__(self, data, ccsid=1047):
        self.data = data
        self.at = 0
        self.ccsid = ccsid
        self.invalid = {}
        self.values = {}


class Elementary:
    def read(self, reading, path):
        raw = reading.data[reading.at:reading.at + self.size]
        reading.at += self.size
        if len(raw) < self.size:
            return ABSENT
        value = self.decode(raw, reading)
        if value is None:
            reading.invalid[path] = raw.hex().upper()
        return value

    def entries(self, level, name, clauses=""):
        return [(level, f"{name} {clauses} {self.picture()}")]


@dataclasses.dataclass
class Text(Elementary):
    size: int

    def decode(self, raw, reading):
        return decode_text(raw, reading.ccsid).rstrip(" ")

    def picture(self):
        return f"PIC X({self.size})"


@dataclasses.dataclass
class Number(Elementary):
    digits: int
    scale: int = 0
    signed: bool = False
    usage = ""

    def number(self, digits, sign):
        if not digits.isdigit() or sign not in ("abcdef" if self.signed else self.plain_signs):
            return None
        value = decimal.Decimal(int(digits) * (-1 if sign in "bd" else 1)).scaleb(-self.scale)
        return f"{value:f}" if len(digits) > EXACT_DIGITS_MAX else value

    def picture(self):
        decimals = f"V9({self.scale})" if self.scale else ""
        return f"PIC {'S' * self.signed}9({self.digits - self.scale}){decimals}{self.usage}"


class Zoned(Number):
    plain_signs = "f"

    @property
    def size(self):
        return self.digits

    def decode(self, raw, _):
        zones, digits = raw.hex()[0::2], raw.hex()[1::2]
        return self.number(digits, zones[-1]) if set(zones[:-1]) <= {"f"} else None


class Packed(Number):
    plain_signs = "cf"
    usage = " COMP-3"

    @property
    def size(self):
        return self.digits // 2 + 1

    def decode(self, raw, _):
        return self.number(raw.hex()[:-1], raw.hex()[-1])


class Binary(Number):
    """Of up to nine digits, and no decimals."""
    usage = " COMP"

    @property
    def size(self):
        return 2 if self.digits <= 4 else 4

    def decode(self, raw, _):
        return int.from_bytes(raw, "big", signed=self.signed)


class Group:
    def __init__(self, *members):
        self.members = members
        self.size = sum(f.size for _, f in members if not isinstance(f, Redefines))

    def read(self, reading, path):
        result = {}
        start = reading.at
        for name, field in self.members:
            if isinstance(field, Redefines):
                reading.at = start
            start = reading.at
            reading.values[name] = value = field.read(reading, f"{path}.{name}")
            if name != "filler" and value is not ABSENT:
                result[name] = value
        return result

    def entries(self, level, name, clauses=""):
        return [(level, f"{name} {clauses}"),
                *(entry for member, field in self.members
                  for entry in field.entries(level + 1, cobol_name(member)))]

    def copybook(self, name):
        return "".join(f"{'':7}{level:02} {' '.join(text.split())}.\n"
                       for level, text in self.entries(1, name))


class Redefines:
    """Another view, of the same size, of the member before it. It must be one that always fits,
    such as text, so that those bytes are never invalid."""

    def __init__(self, redefined, field):
        self.redefined = redefined
        self.field = field

    def read(self, reading, path):
        other = f"{path.rpartition('.')[0]}.{self.redefined}"
        for place in [p for p in reading.invalid if f"{p}.".startswith(f"{other}.")]:
            del reading.invalid[place]
        return self.field.read(reading, path)

    def entries(self, level, name):
        return self.field.entries(level, name, f"REDEFINES {cobol_name(self.redefined)}")


class Occurs:
    def __init__(self, times, field, depending_on=None):
        self.times = times
        self.field = field
        self.depending_on = depending_on
        self.size = times * field.size

    def read(self, reading, path):
        times = int(reading.values[self.depending_on]) if self.depending_on else self.times
        return [self.field.read(reading, f"{path}[{i}]") for i in range(times)]

    def entries(self, level, name):
        clause = f"OCCURS {self.times}"
        if self.depending_on:
            clause = f"OCCURS 0 TO {self.times} DEPENDING {cobol_name(self.depending_on)}"
        return self.field.entries(level, name, clause)


def cobol_name(name):
    return name.upper().replace("_", "-")


@dataclasses.dataclass
class Segment:
    name: str
    parent: "Segment | None"
    key: tuple  # The names of the members that make it up.
    layout: Group

    @property
    def ancestors(self):
        """From the root down."""
        return [*self.parent.ancestors, self.parent] if self.parent else []

    @property
    def key_layout(self):
        return Group(*((name, dict(self.layout.members)[name]) for name in self.key))

    def key_bytes(self, data):
        at = 0
        for name, field in self.layout.members:
            if name == self.key[0]:
                break
            at += field.size
        return data[at:at + self.key_layout.size]


class Database:
    def __init__(self, name, *segments, ccsid=1047):
        self.name = name
        self.segments = {s.name: s for s in segments}
        self.ccsid = ccsid


def _bank():
    """The database in examples/."""
    customer = Segment("CUSTOMER", None, ("cust_id",), Group(
        ("cust_id", Zoned(8)),
        ("cust_kind", Text(1)),
        ("cust_person", Group(("first_name", Text(12)), ("last_name", Text(18)),
                              ("birth_date", Zoned(8)))),
        ("cust_business", Redefines("cust_person", Group(("company_name", Text(30)),
                                                         ("tax_id", Text(8))))),
        ("cust_address", Group(("street", Text(24)), ("city", Text(16)), ("postcode", Text(5)),
                               ("country", Text(2)))),
        ("cust_phone", Occurs(2, Text(12))),
        ("filler", Text(2))))
    account = Segment("ACCOUNT", customer, ("acct_number",), Group(
        ("acct_number", Packed(10)),
        ("acct_type", Text(3)),
        ("acct_currency", Text(3)),
        ("acct_open_date", Text(10)),
        ("acct_balance", Packed(13, 2, signed=True)),
        ("acct_overdraft_limit", Zoned(9, 2, signed=True)),
        ("acct_interest_rate", Packed(5, 4)),
        ("acct_posting_count", Binary(9, signed=True)),
        ("acct_month_end_balance", Occurs(3, Packed(13, 2, signed=True))),
        ("acct_status", Text(1)),
        ("filler", Text(3))))
    card = Segment("CARD", account, ("card_number",), Group(
        ("card_number", Text(16)),
        ("card_holder_name", Text(26)),
        ("card_expiry_date", Zoned(4)),
        ("card_daily_limit", Packed(5, signed=True)),
        ("card_status", Text(1))))
    posting = Segment("POSTING", account, ("post_id",), Group(
        ("post_ll", Binary(4, signed=True)),
        ("post_id", Binary(9)),
        ("post_date", Packed(8)),
        ("post_time", Zoned(6)),
        ("post_amount", Packed(11, 2, signed=True)),
        ("post_channel", Text(3)),
        ("post_note_count", Zoned(1)),
        ("post_note", Occurs(3, Text(20), depending_on="post_note_count"))))
    return Database("BANKDB", customer, account, card, posting)


BANK = _bank()
