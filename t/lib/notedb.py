"""A database of one segment that is only a key, for hand-made logs that a server reads."""

from imslog import ebcdic, insert
from weirtest import write

DBD = """         DBD   NAME=NOTEDB,ACCESS=(HDAM,OSAM),EXIT=(*,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=8
         FIELD NAME=(TEXT,SEQ,U),START=1,BYTES=8,TYPE=C
         DBDGEN
         END
"""


def note(text):
    return insert("NOTEDB", "NOTE", ebcdic(text, 8), key=ebcdic(text, 8))


def described():
    return [f"--dbd={write('note.dbd', DBD)}"]
