"""Writes DBD source for tests, as the assembler wants it, and small unloads to go with it."""

import imslog
from weirtest import write


def cards(*statements):
    """Each statement is "OPERATION OPERANDS". A long one runs through column 71 and continues."""
    lines = []
    for statement in statements:
        rest = " " * 9 + statement
        while len(rest) > 71:
            lines.append(rest[:71] + "X")
            rest = " " * 15 + rest[71:]
        lines.append(rest)
    return "".join(line + "\n" for line in lines)


def dbd(*statements, operands="ACCESS=HDAM,EXIT=(*,LOG)"):
    """Writes test.dbd. The first of the statements is on line 2, if the operands are short."""
    return write("test.dbd", cards(f"DBD   NAME=TESTDB,{operands}", *statements, "DBDGEN", "END"))


def unload(segment, images):
    """The HD unload of a database whose only segment has these occurrences."""
    return b"".join(imslog.unload([(segment, 1)], [(segment, image) for image in images]))
