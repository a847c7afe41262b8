"""A simple model of capture: from the bytes of simulated logs to the changes that must come out.

It is slow, trusts its input and shares nothing with the pipeline. Typical use:

    simulation.simulate("--to", "logs/", "--members", 2)
    expected = model.expected(model.members("logs"))
"""

import dataclasses
import datetime
import heapq
import pathlib

import layouts

OPERATIONS = {"ISRT": "I", "REPL": "U", "DLET": "D", "CASC": "D"}
FIRST_RECORD, LAST_RECORD, FIRST_IN_UNIT = 0x40, 0x80, 0x20
INQUIRY_BYTES = 24
SUFFIX_BYTES = 16
TOP_BIT = 1 << 63


def number(data):
    return int.from_bytes(data, "big")


def ims_name(data):
    return data.decode("cp037").rstrip()


# ---- Records ----

def records(path, framing="rdw"):
    """Each record of a file, with an RDW whatever the framing was."""
    with open(path, "rb") as file:
        block_left = 0
        while word := file.read(4):
            if framing == "bdw" and block_left == 0:
                block_left = number(word[:2]) - 4
                continue
            size = number(word) + 4 if framing == "len4" else number(word[:2])
            block_left -= size
            yield with_rdw(file.read(size - 4))


def with_rdw(data):
    return (len(data) + 4).to_bytes(2, "big") + b"\0\0" + data


def files(path):
    """A simulated folder's names sort in the order that they were written."""
    path = pathlib.Path(path)
    return sorted(path.iterdir()) if path.is_dir() else [path]


def members(folder):
    """{name: path} for a folder that `weir simulate --members` wrote."""
    return {path.name: path for path in files(folder)}


def log(path, framing="rdw"):
    for file in files(path):
        yield from records(file, framing)


# ---- Calls ----

@dataclasses.dataclass
class Change:
    database: str
    segment: str
    function: str
    stck: int = 0
    key: bytes = b""
    data: bytes = None
    before: bytes = None
    path: dict = dataclasses.field(default_factory=dict)


def expand(runs):
    data = bytearray()
    at = 1 if runs[0] == 0x80 else 0
    while at < len(runs):
        count = runs[at] & 0x7F
        repeats = runs[at] & 0x80
        data += runs[at + 1:at + 2] * count if repeats else runs[at + 1:at + 1 + count]
        at += 2 if repeats else 1 + count
    return bytes(data)


def elements(call):
    """(kind, offset, data) for each; only a before image has an offset."""
    at = 0
    while at < len(call):
        kind, flags, size = call[at], call[at + 1], number(call[at + 2:at + 4])
        body = call[at + 4:at + 4 + size]
        offset, body = (number(body[:2]), body[2:]) if kind == 0x14 else (0, body)
        yield kind, offset, expand(body) if flags & 0x20 else body
        at += 4 + size


def changes_of_call(call, stck):
    """A before image is left as long as the longer image; see image_of()."""
    changes = []
    for kind, offset, body in elements(call):
        if kind == 0x00:
            changes.append(Change(*map(ims_name, (body[16:24], body[28:36], body[40:44])), stck))
        elif kind == 0x08:
            changes[-1].key = body
        elif kind == 0x0C:
            segment, is_ancestor = ims_name(body[16:24]), body[26] == 3
        elif kind == 0x10 and is_ancestor:
            changes[-1].path[segment] = body
        elif kind == 0x10:
            changes[-1].data = body
        elif kind == 0x14:
            after = changes[-1].data
            changes[-1].before = after[:offset] + body + after[offset + len(body):]
    return changes


def elements_start(record):
    """Of a call's first record: its CAPD is the element with a function's name at byte 40."""
    places = (record.find(name.encode("cp037"), 34 + 44) for name in OPERATIONS)
    return min(place for place in places if place >= 0) - 44


# ---- Units of recovery ----

@dataclasses.dataclass
class Unit:
    token: bytes
    changes: list = dataclasses.field(default_factory=list)
    savepoints: dict = dataclasses.field(default_factory=dict)
    call: bytes = b""
    header_bytes: int = 0
    position: tuple = None  # (clock, member, LSN) of its commit.

    def add(self, record):
        if record[5] == 0x30:
            self.savepoints[record[32:36]] = len(self.changes)
        elif record[5] == 0x34:
            del self.changes[self.savepoints[record[32:36]]:]
        else:
            self.add_piece(record, record[32])

    def add_piece(self, record, flags):
        start = self.header_bytes
        if flags & FIRST_RECORD:
            start, self.call = elements_start(record), b""
            self.header_bytes = start - (INQUIRY_BYTES if flags & FIRST_IN_UNIT else 0)
        self.call += record[start:-SUFFIX_BYTES]
        if flags & LAST_RECORD:
            self.changes += changes_of_call(self.call, number(record[24:32]))


def outcome(record, batch):
    code, subcode = record[4:6]
    if batch:
        return "commit" if code == 0x41 or (code, subcode) == (0x99, 0x28) else None
    if (code == 0x37 and subcode & 0x30 == 0x30) or (code, subcode) == (0x59, 0x37):
        return "commit"
    return "abort" if code == 0x38 or (code, subcode) == (0x59, 0x38) else None


def committed_units(log_records, member="IMS", batch=False):
    open_units = {}
    clock = 0
    for record in log_records:
        clock = max(clock, number(record[-16:-8]) ^ TOP_BIT)
        if fate := outcome(record, batch):
            for token in [t for t in open_units if t in record]:
                unit = open_units.pop(token)
                unit.position = (clock, member, number(record[-8:]))
                if fate == "commit":
                    yield unit
        elif record[4] == 0x99:
            token = record[8:24]
            open_units.setdefault(token, Unit(token)).add(record)


def merged_units(sources, framing="rdw", batch=False):
    """`sources` is {member: path}, or the path of a lone member, which Weir calls IMS."""
    named = sources if isinstance(sources, dict) else {"IMS": sources}
    return heapq.merge(*(committed_units(log(path, framing), name, batch)
                         for name, path in named.items()), key=lambda unit: unit.position)


# ---- Output ----

def timestamp(stck):
    """A clock with its top bit clear is after the wrap of 2042."""
    micros = (stck if stck & TOP_BIT else stck + (1 << 64)) >> 12
    time = datetime.datetime(1900, 1, 1) + datetime.timedelta(microseconds=micros)
    return time.isoformat(timespec="microseconds") + "Z"


def image_of(segment, data):
    """A variable-length segment ends where its first two bytes say."""
    is_variable = segment.layout.members[0][0].endswith("_ll")
    return data[:number(data[:2])] if is_variable else data


def describe(change, database):
    """The members of a change's JSON that come from its data."""
    segment = database.segments[change.segment]
    result = {"database": change.database, "object_name": change.segment,
              "change_op": OPERATIONS[change.function]}
    invalid = {}

    def decode(layout, data, path):
        reading = layouts.Reading(data, database.ccsid)
        value = layout.read(reading, path)
        invalid.update(reading.invalid)
        return value

    key = change.key
    for ancestor in segment.ancestors:
        name = ancestor.name.lower()
        result.setdefault("parent_key", {})[name] = decode(ancestor.key_layout, key, "parent_key")
        key = key[ancestor.key_layout.size:]
        if ancestor.name in change.path:
            result.setdefault("path", {})[name] = decode(
                ancestor.layout, change.path[ancestor.name], f"path.{name}")
    images = {"after_image": change.data, "before_image": change.before}
    if result["change_op"] == "D":
        images = {"before_image": change.data}
    for name, data in images.items():
        if data is not None:
            result[name] = decode(segment.layout, image_of(segment, data), name)
    if change.function == "CASC":
        result["cascade"] = True
    return {**result, "invalid": invalid} if invalid else result


def output(units, database=layouts.BANK):
    """Each change of these units, as its line of JSON parses."""
    for unit in units:
        clock, member, lsn = unit.position
        for seq, change in enumerate(unit.changes, 1):
            yield {**describe(change, database), "timestamp": timestamp(change.stck),
                   "uow": unit.token.hex().upper(), "seq": seq,
                   "position": f"{clock:016X}-{member}-{lsn:016X}-{seq:08X}"}


def expected(sources, framing="rdw", batch=False, database=layouts.BANK):
    return list(output(merged_units(sources, framing, batch), database))


def unloaded_data(record):
    return record[4 + number(record[6:8]):][:number(record[8:10])]


def unloaded(path, framing="rdw", database=layouts.BANK):
    """Each row of an HD unload, as an insert."""
    keys = {}
    for record in records(path, framing):
        if record[4] != 0:
            segment = database.segments[ims_name(record[10:18])]
            data = unloaded_data(record)
            above = keys[segment.parent.name] if segment.parent else b""
            keys[segment.name] = above + segment.key_bytes(data)
            yield Change(database.name, segment.name, "ISRT", key=keys[segment.name], data=data)


def apply(changes, database=layouts.BANK):
    """The rows that parsed lines of output leave in a consumer's tables. Fails on any change that
    does not follow from those before it."""
    rows = {}
    for change in changes:
        segment = database.segments[change["object_name"]]
        image = change.get("after_image") or change["before_image"]
        parent = tuple((name, *key.values()) for name, key in change.get("parent_key", {}).items())
        key = (*parent, (segment.name.lower(), *(image[name] for name in segment.key)))
        assert rows.get(key) == change.get("before_image"), f"{key} is {rows.get(key)} at {change}"
        assert not parent or parent in rows, f"{key} has no parent at {change}"
        if change["change_op"] == "D":
            del rows[key]
        else:
            rows[key] = image
    assert all(len(key) == 1 or key[:-1] in rows for key in rows), "a row outlived its parent"
    return rows
