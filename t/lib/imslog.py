"""Builds IMS logs and HD unloads by hand, from the published layouts and with no code of Weir's.

    log = Log()
    unit = log.unit()
    unit.call(insert("CUSTDB", "CUSTOMER", data, key=data[:4]))
    unit.commit()
    write("a.slds", log.bytes())

A record is its bytes from the LL on, so `log.records` can be sliced into files with frame().
"""

import datetime
import itertools
import struct

MICROSECOND = 1 << 12
SECOND = 1_000_000 * MICROSECOND
LAST, FIRST, FIRST_CALL, ERROR_LOG = 0x80, 0x40, 0x20, 0x04
CAPD, VERSION, KEY, CAPD_DATA, SEGMENT, BEFORE = 0x00, 0x04, 0x08, 0x0C, 0x10, 0x14

# A replace and a SETS, laid out by hand from IBM's tables.
REPLACE_RECORD = bytes.fromhex("""
    010A0000 99040001 C9D4E2F1 40404040 00000003 00000000 C62D2D08 2BD70621
    E380004C 01000000 00000000 E4E2C5D9 F1404040 C3E4E2E3 D7E2C240 C3E4E2E3
    E3D9D540 E4E2C5D9 F1404040 00000030 00000000 00000000 40404040 40404040
    C3E4E2E3 C4C24040 00000000 C3E4E2E3 D6D4C5D9 01600000 D9C5D7D3 D9C5D7D3
    04000002 E5F10800 0004F0F0 F0F10C00 00240000 00000000 00000000 00000000
    0000C3E4 E2E3D6D4 C5D90100 00000000 00040000 00141020 000D8009 F0F0F0F1
    D1D6D5C5 E28B400C 00002400 00000000 00000000 00000000 000000C3 E4E2E3D6
    D4C5D901 00010000 00000400 00001414 00000700 04E2D4C9 E3C8C62D 2D082BD7
    06210000 00000000 0023""")
SETS_RECORD = bytes.fromhex("""
    00340000 99300001 C9D4E2F1 40404040 00000003 00000000 C62D2D08 2BD71621
    E2D7F0F1 C62D2D08 2BD71621 00000000 00000024""")


def ebcdic(text, size=0):
    return text.ljust(size).encode("cp037")


def stck(iso_time):
    """The store clock for a UTC time such as 2024-03-01T12:00:00."""
    since = datetime.datetime.fromisoformat(iso_time) - datetime.datetime(1900, 1, 1)
    return since // datetime.timedelta(microseconds=1) * MICROSECOND % 2**64


def at(second):
    """The store clock, so many seconds after START."""
    return START + second * SECOND


def iso(clock):
    """The time of a store clock from before 2042, as Weir prints it."""
    time = datetime.datetime(1900, 1, 1) + datetime.timedelta(microseconds=clock >> 12)
    return time.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


START = stck("2024-03-01T12:00:00")


def with_rdw(data):
    return struct.pack(">HH", len(data) + 4, 0) + data


def frame(records, framing="rdw", block_bytes=6144):
    """A file's bytes. Besides Weir's framings, "bare" loses the lengths."""
    if framing == "rdw":
        return b"".join(records)
    if framing == "bare":
        return b"".join(record[4:] for record in records)
    if framing == "len4":
        return b"".join(struct.pack(">I", len(record) - 4) + record[4:] for record in records)
    blocks = []
    for record in records:
        if not blocks or 4 + len(blocks[-1]) + len(record) > block_bytes:
            blocks.append(b"")
        blocks[-1] += record
    if block_bytes > 32760:
        return b"".join(struct.pack(">I", 2**31 + 4 + len(block)) + block for block in blocks)
    return b"".join(map(with_rdw, blocks))


def run_lengths(data):
    out, literal = [b"\x80"], b""
    for byte, run in itertools.groupby(data):
        count = len(list(run))
        if count < 3:
            literal += bytes([byte]) * count
            continue
        out += _literals(literal)
        out += [bytes([0x80 | min(127, count - at), byte]) for at in range(0, count, 127)]
        literal = b""
    return b"".join(out + _literals(literal))


def _literals(data):
    parts = [data[at:at + 127] for at in range(0, len(data), 127)]
    return [bytes([len(part)]) + part for part in parts]


def element(kind, data, compress=False, lead=b""):
    stored = lead + (run_lengths(data) if compress else data)
    return struct.pack(">BBH", kind, 0x20 if compress else 0, len(stored)) + stored


def change(database, segment, call, physical=None, *, data=None, key=None, before=None,
           before_offset=0, path=(), version=None, exit_name="", twin=None, compress=False,
           capd_gap=b""):
    """The elements of one change. `path` is (segment, data) for each ancestor, from the root."""

    def described(name, level, data_type, image):
        return element(CAPD_DATA, bytes(16) + ebcdic(name, 8) + bytes([level, 0, data_type, 0]) +
                       struct.pack(">4H", 0, 0, 0, len(image)), compress)

    wanted = 0x40 * (key is not None) | 0x20 * (data is not None) | 0x10 * bool(path)
    level = len(path) + 1
    parts = [element(CAPD, bytes(8) + ebcdic(exit_name, 8) + ebcdic(database, 8) + bytes(4) +
                     ebcdic(segment, 8) + bytes([level, wanted, 0, 0]) + ebcdic(call, 4) +
                     capd_gap + ebcdic(call if physical is None else physical, 4), compress)]
    if version is not None:
        parts.append(element(VERSION, ebcdic(version), compress))
    if key is not None:
        parts.append(element(KEY, key, compress))
    for depth, (name, image) in enumerate(path, 1):
        parts += [described(name, depth, 3, image), element(SEGMENT, image, compress)]
    if data is not None:
        parts += [described(segment, level, 2 * (call == "CASC"), data),
                  element(SEGMENT, data, compress)]
    if before is not None:
        parts += [described(segment, level, 1, before),
                  element(BEFORE, before, compress, struct.pack(">H", before_offset))]
    if twin is not None:
        parts += [described(segment, level, 4, twin), element(SEGMENT, twin, compress)]
    return b"".join(parts)


def insert(database, segment, data, **more):
    return change(database, segment, "ISRT", data=data, **more)


def replace(database, segment, data, before, **more):
    return change(database, segment, "REPL", data=data, before=before, **more)


def delete(database, segment, data, cascade=False, **more):
    return change(database, segment, "CASC" if cascade else "DLET", "DLET", data=data, **more)


class Log:
    """One member's log. Set `clock` or `lsn`, which the next record gets, to make them jump.

    `offset_at`, `offset_base`, `header_bytes` and `token_at` move what is not published.
    """

    def __init__(self, name="IMS1", clock=START, lsn=1, step=10 * MICROSECOND, *, offset_at=34,
                 offset_base=0, header_bytes=52, token_at=16):
        self.name, self.clock, self.lsn, self.step = name, clock, lsn, step
        self.offset_at, self.offset_base = offset_at, offset_base
        self.header_bytes, self.token_at = header_bytes, token_at
        self.records = []
        self.schedule = 0

    def add(self, body):
        """Adds a record, given from its log code up to its suffix, and returns its clock."""
        clock = self.clock
        self.records.append(with_rdw(body + struct.pack(">QQ", clock, self.lsn)))
        self.clock = (clock + self.step) % 2**64
        self.lsn += 1
        return clock

    def filler(self, count=1, code=0x03, size=60):
        for _ in range(count):
            self.add(bytes([code, 0x81]) + ebcdic("MESSAGE", size))

    def padding(self):
        self.add(b"\x48\x00" + bytes(30))

    def checkpoint(self):
        return self.add(b"\x41\x00" + bytes(42))

    def close(self):
        """Ends the run, as a shutdown does."""
        self.add(b"\x06\x01" + ebcdic(self.name, 30))

    def cold_start(self):
        self.lsn, self.schedule = 1, 0
        self.add(b"\x06\x80" + ebcdic(self.name, 30))

    def unit(self, token=None):
        self.schedule += 1
        return Unit(self, token or ebcdic(self.name, 8) + struct.pack(">II", self.schedule, 0))

    def commit(self, *calls):
        """A whole unit, of one call for each argument. Returns the clock of its commit."""
        unit = self.unit()
        for call in calls:
            unit.call(call)
        return unit.commit()

    def take(self):
        """The records since the last take()."""
        records, self.records = self.records, []
        return records

    def bytes(self, framing="rdw"):
        return frame(self.records, framing)


class Unit:
    def __init__(self, log, token):
        self.log, self.token = log, token
        self.has_calls = False

    def _prefix(self, subcode):
        return bytes([0x99, subcode, 0, 1]) + self.token + struct.pack(">Q", self.log.clock)

    def piece(self, elements, flags):
        """One X'9904' record. The unit's first gets FIRST_CALL, unless `has_calls` was set."""
        log = self.log
        header = bytearray(log.header_bytes - 32)
        if not self.has_calls:
            flags |= FIRST_CALL
            header += ebcdic("CUSTPSB CUSTTRN USER1", 24)
        self.has_calls = True
        header[:2] = flags | 0x03, 0x80
        if log.offset_at is not None:
            struct.pack_into(">H", header, log.offset_at - 32, 32 + len(header) - log.offset_base)
        log.add(self._prefix(0x04) + header + elements)

    def call(self, *changes, cuts=(), flags=0):
        """One call, split into several records at the offsets in `cuts`."""
        elements = b"".join(changes)
        edges = [0, *cuts, len(elements)]
        for n, (start, end) in enumerate(zip(edges, edges[1:])):
            self.piece(elements[start:end], flags | FIRST * (n == 0) | LAST * (n == len(cuts)))
        return self

    def sync_point(self, code, subcode, tail=b""):
        at = 44 if code == 0x56 else self.log.token_at
        return self.log.add(bytes([code, subcode]) + bytes(at - 6) + self.token + bytes(8) + tail)

    def commit(self, fast_path=False):
        return self.sync_point(*((0x59, 0x37) if fast_path else (0x37, 0x30)))

    def abort(self, fast_path=False):
        return self.sync_point(*((0x59, 0x38) if fast_path else (0x38, 0x01)))

    def prepare(self):
        return self.sync_point(0x56, 0x11)

    def sets(self, savepoint):
        self.log.add(self._prefix(0x30) + ebcdic(savepoint, 4))

    def rols(self, savepoint):
        self.log.add(self._prefix(0x34) + ebcdic(savepoint, 4))

    def end_job(self):
        return self.log.add(self._prefix(0x28))


def unload(segments, rows, prefix_bytes=35):
    """An HD unload's records. `segments` is (name, level) in DBD order; a row is (name, data)."""
    names = [name for name, _ in segments]

    def table(flags, count):
        entries = b"".join(ebcdic(name, 8) + bytes(24) +
                           struct.pack(">IBBH", count(name), code, level, 0)
                           for code, (name, level) in enumerate(segments, 1))
        return with_rdw(struct.pack(">BBH", 0, flags, len(entries)) + entries)

    def row(name, data):
        prefix = struct.pack(">BBHH", names.index(name) + 1, 0x80, prefix_bytes, len(data))
        body = (prefix + ebcdic(name, 8)).ljust(prefix_bytes, b"\0") + data
        return with_rdw(body + bytes(len(body) % 2))

    return [table(0x80, lambda name: 0), *(row(*r) for r in rows),
            table(0x98, lambda name: sum(r[0] == name for r in rows))]
