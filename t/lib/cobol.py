"""What the copybook tests share: a copybook's layout, values and errors, from the real binary."""

import decimal
import textwrap

from weirtest import parse_json, weir, write


def cards(text):
    """Code written flush left, moved to column 8."""
    return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * 7) + "\n"


def layout_of(path, *options):
    return parse_json(weir("check", "--json", "--copybook", path, *options).out)["layouts"][0]


def places(text):
    """(name, offset, bytes) of every item."""
    fields = layout_of(write("rec.cpy", text))["fields"]
    return [(f["name"], f["offset"], f["bytes"]) for f in fields]


def refusal(text, *phrases):
    return weir("check", "--copybook", write("rec.cpy", text), status=1).says(*phrases)


def convert(copybook_path, data_path, *options, ccsid=37):
    return weir("convert", "--copybook", copybook_path, "--ccsid", ccsid, *options,
                data_path).changes


def change(text, record, *options, ccsid=37):
    """The one change that a record, in bytes or in hex, gives."""
    data = bytes.fromhex(record) if isinstance(record, str) else record
    [only] = convert(write("rec.cpy", text), write("rec.dat", data), *options, ccsid=ccsid)
    return only


def image(text, record, *options, ccsid=37):
    return change(text, record, *options, ccsid=ccsid)["after_image"]


def with_rdw(record):
    return (len(record) + 4).to_bytes(2, "big") + bytes(2) + record


def number(value):
    """A number of over 15 digits comes as a string."""
    return decimal.Decimal(value)
