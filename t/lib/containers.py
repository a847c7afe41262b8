"""Reads Avro with Apache's Python library, and compares what it finds with JSON."""

import decimal
import io
import pathlib

import avro.datafile
import avro.io
import avro.schema

from weirtest import equal

decimal.getcontext().prec = 80


def read(source):
    """The records of a container, given as bytes or a path."""
    data = source if isinstance(source, bytes) else pathlib.Path(source).read_bytes()
    return list(avro.datafile.DataFileReader(io.BytesIO(data), avro.io.DatumReader()))


def metadata(path, name):
    with avro.datafile.DataFileReader(open(path, "rb"), avro.io.DatumReader()) as reader:
        return reader.get_meta(name).decode()


def read_datums(schema, data):
    """Bare datums, back to back."""
    stream, reader, found = io.BytesIO(data), avro.io.DatumReader(avro.schema.parse(schema)), []
    while stream.tell() < len(data):
        found.append(reader.read(avro.io.BinaryDecoder(stream)))
    return found


def read_folder(folder):
    """The records of all its chains, in the order of their positions. Each chain must be in order."""
    chains = {}
    for path in sorted(pathlib.Path(folder).glob("[!.]*")):
        records = read(path)
        assert records, f"{path} is empty"
        chains.setdefault(path.name.split(".0")[0], []).extend(records)
    for name, records in chains.items():
        positions = [r["position"] for r in records]
        equal(positions, sorted(set(positions)), f"positions in {name}")
    return sorted((r for records in chains.values() for r in records), key=lambda r: r["position"])


def same_values(found, wanted, place="changes"):
    """Avro's are JSON's: null where that has no member, and a number where that quotes one."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        equal(set(wanted) - set(found), set(), f"names missing from {place}")
        for name, value in found.items():
            same_values(value, wanted.get(name), f"{place}.{name}")
    elif isinstance(wanted, list) and isinstance(found, list):
        equal(len(found), len(wanted), f"lengths of {place}")
        for i, pair in enumerate(zip(found, wanted)):
            same_values(*pair, f"{place}[{i}]")
    elif isinstance(found, float) and wanted is not None:
        equal(found, float(wanted), place)
    elif isinstance(found, (int, decimal.Decimal)) and not isinstance(found, bool) and wanted is not None:
        equal(f"{decimal.Decimal(found):f}", wanted if isinstance(wanted, str) else f"{decimal.Decimal(wanted):f}", place)
    else:
        equal(found, wanted, place)


def without_nulls(record):
    return {name: value for name, value in record.items() if value is not None}
