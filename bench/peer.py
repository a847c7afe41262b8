"""The converter that Weir is measured against: straight-line GnuCOBOL for CardDemo's PAUTDTL1."""

import functools
import shutil
import subprocess

from measure import HELPERS
from weirtest import SHARED, Skip, parse_lines

SOURCE = SHARED / "peers/pautdtl1.cob"


@functools.cache
def program():
    """Built unchanged from where it lies."""
    if not SOURCE.is_file():
        raise Skip("../shared/peers is absent")
    if not shutil.which("cobc"):
        raise Skip("the peer needs cobc, from the package gnucobol3")
    subprocess.run(["cobc", "-x", "-O2", "-free", "-fsign=EBCDIC", "-fnotrunc",
                    "-o", HELPERS / "peer", SOURCE], check=True)
    return HELPERS / "peer"


def decode(segments):
    """What the peer makes of these segments. It reads only from a regular file."""
    path = HELPERS / "peer.input"
    path.write_bytes(b"".join(segments))
    with open(path, "rb") as source:
        return parse_lines(subprocess.run([program()], stdin=source, capture_output=True,
                                          check=True).stdout)
