"""A tiny database for hand-made logs, whose changes are easy to tell apart."""

import struct

from imslog import ebcdic, insert
from weirtest import weir, write

DBD = """\
         DBD   NAME=CUSTDB,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=CUSTOMER,PARENT=0,BYTES=20
         FIELD NAME=(ID,SEQ,U),START=1,BYTES=4,TYPE=C
         FIELD NAME=NAME,START=5,BYTES=16,TYPE=C
         SEGM  NAME=NOTE,PARENT=CUSTOMER,BYTES=(24,4)
         FIELD NAME=(NO,SEQ,U),START=3,BYTES=2,TYPE=C
         FIELD NAME=HEAD,START=5,BYTES=4,TYPE=C
         FIELD NAME=TAIL,START=9,BYTES=16,TYPE=C
         DBDGEN
         END
"""
SEGMENTS = [("CUSTOMER", 1), ("NOTE", 2)]


def described():
    return ["--dbd", write("cust.dbd", DBD)]


def customer(number, name="JONES"):
    return ebcdic(f"{number:04}{name}", 20)


def note(text):
    return struct.pack(">H", 2 + len(text)) + ebcdic(text)


def new(number, **more):
    """The insert of a customer."""
    return insert("CUSTDB", "CUSTOMER", customer(number), key=customer(number)[:4], **more)


def ids(changes):
    return [int((c.get("after_image") or c["before_image"])["id"]) for c in changes]


def convert(*arguments, **how):
    """An argument that is bytes is written to a file first."""
    return weir("convert", *described(),
                *(write(f"{n}.log", a) if isinstance(a, bytes) else a
                  for n, a in enumerate(arguments)), **how)


def gives(expected, *arguments, **how):
    """Checks which customers come out, in order."""
    result = convert(*arguments, **how)
    assert ids(result.changes) == expected, f"{ids(result.changes)}, not {expected}\n{result.err}"
    return result


def stops(expected, *arguments, **how):
    return gives(expected, *arguments, status=1, **how)
