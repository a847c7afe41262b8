"""Converts flat records by a copybook given as a list of entries, on each kernel."""

import functools
import json

from weirtest import equal, weir, write


def copybook(*entries):
    """Each entry is given without its period. Every word gets a line, so none is too long."""
    words = " ".join(f"{entry}." for entry in ("01 REC", *entries)).split()
    return write("rec.cpy", "".join(f"           {word}\n" for word in words))


def ebcdic(text):
    return text.encode("cp037")


def extract(*records):
    """Records are bytes or hex. They have descriptors, so that each can have its own size."""
    data = [bytes.fromhex(r) if isinstance(r, str) else r for r in records]
    return ["--framing=rdw", write("rec.dat", b"".join(
        (len(r) + 4).to_bytes(2, "big") + b"\0\0" + r for r in data))]


def script(entries, options="", rules="", stores=""):
    return "--script=" + str(write("rec.sqd", f"""
        OPTIONS DATA ENCODING SCHEME = 37 {options and ", " + options};
        DESCRIPTION COBOL {copybook(*entries)} AS REC;
        DATASTORE cdc:///feed OF BINARY AS FEED DESCRIBED BY REC;
        {stores or "DATASTORE '-' OF JSON AS OUT DESCRIBED BY REC;"}
        {rules}
        PROCESS INTO OUT SELECT {{ REPLICATE(OUT) }} FROM FEED;"""))


@functools.cache
def kernels():
    """Those that this processor can run."""
    flags = [f"--copybook={write('probe.cpy', '       01 A PIC X.')}", write("probe.dat", b"A")]
    return [name for name in ("portable", "avx2", "avx512") if "WEIR_KERNEL" not in
            weir("convert", *flags, env={"WEIR_KERNEL": name}, status=None).err]


def on_every_kernel(*arguments, status=0):
    """The result of `weir convert`, once every kernel is seen to give the same bytes."""
    first, *others = [weir("convert", *arguments, env={"WEIR_KERNEL": name}, status=status)
                      for name in kernels()]
    for name, other in zip(kernels()[1:], others):
        equal(other.out.replace(b",", b",\n").split(b"\n"),
              first.out.replace(b",", b",\n").split(b"\n"), f"the output of {name}")
    return first


def convert(entries, *records, flags=(), ccsid=37, status=0):
    return on_every_kernel(f"--copybook={copybook(*entries)}", f"--ccsid={ccsid}", *flags,
                           *extract(*records), status=status)


class Bare(str):
    """A JSON number, as it was spelt. It equals no string."""

    def __eq__(self, other):
        return isinstance(other, Bare) and str(self) == str(other)

    def __repr__(self):
        return str(self)

    __hash__ = str.__hash__


def _distinct(members):
    assert len(dict(members)) == len(members), f"a name occurs twice in {members}"
    return dict(members)


def spelt(result):
    """The changes, with numbers as Bare. Refuses a name twice, and a line break inside a line."""
    return [json.loads(line, parse_int=Bare, parse_float=Bare, object_pairs_hook=_distinct)
            for line in result.out.decode().splitlines()]


def images(result):
    """Each change's after image, paired with `invalid` if it has that."""
    return [(c["after_image"], c["invalid"]) if "invalid" in c else c["after_image"]
            for c in result.changes]
