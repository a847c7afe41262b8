#!/usr/bin/python3
"""The vector kernels give the portable path's bytes, which are JSON, for any layout and data."""

import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import imslog
from dbdsource import dbd
from extracts import convert, copybook, ebcdic, extract, on_every_kernel, script, spelt
from random_layouts import Layout, MixedText, Number, PlainText, Text
from weirtest import SEED, equal, main, test, weir, write

ROUNDS = int(os.environ.get("WEIR_ROUNDS", "40"))


class Segment:
    """Its first field is its key. Nearly all its values are plain, as most real ones are."""

    def __init__(self, name, rng):
        self.name, self.rng = name, rng
        self.fields = [rng.choice([PlainText, Number])(rng) for _ in range(rng.randint(1, 50))]

    def statements(self, parent):
        return [f"SEGM NAME={self.name},PARENT={parent},BYTES={sum(f.size for f in self.fields)}",
                f"FIELD NAME=(K,SEQ,U),START=1,BYTES={self.fields[0].size}"]

    def flag(self):
        entries = [f"       05 F{i} {field.clause}.\n" for i, field in enumerate(self.fields)]
        return f"--copybook={self.name}={write(f'{self.name}.cpy', ''.join(entries))}"

    def draw(self):
        return [field.draw(self.rng) for field in self.fields]


@test
def valid_values():
    """On random layouts, every kernel gives back the values that the records were made from"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS // 2):
        fields = [rng.choice([Text, Number, Number])(rng) for _ in range(rng.randint(1, 60))]
        rows = [[field.draw(rng) for field in fields] for _ in range(30)]
        result = convert([f"05 F{i} {field.clause}".strip() for i, field in enumerate(fields)],
                         *(b"".join(data for data, _ in row) for row in rows))
        for row, change in zip(rows, spelt(result), strict=True):
            for field, (data, wanted), got in zip(fields, row, change["after_image"].values(),
                                                  strict=True):
                equal(got, wanted, f"{field.clause} holding {data.hex()}")


@test
def too_wide_for_tables():
    """A record of more values than a kernel's tables can number is still written whole"""
    digits = [n * n % 7 for n in range(66_000)]
    layout = copybook(*(f"05 F{i} PIC 9 OCCURS 11000" for i in range(6)))
    change, = on_every_kernel(f"--copybook={layout}", write("wide.dat", bytes(0xF0 + d for d in digits))).changes
    equal([digit for table in change["after_image"].values() for digit in table], digits)


@test
def whole_lines():
    """Keys, after images and before images each show their own values, in any mix of operations"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS // 2):
        top, low = (Segment(name, rng) for name in ("TOP", "LOW"))
        log, wanted = imslog.Log(), []
        for _ in range(60):
            own = rng.choice([top, low])
            parent, after, before = top.draw(), own.draw(), own.draw()
            images = rng.choice([{"after_image": after}, {"before_image": before},
                                 {"after_image": after, "before_image": before}])
            data = [b"".join(raw for raw, _ in image) for image in images.values()]
            key = (parent[0][0] if own is low else b"") + data[0][:own.fields[0].size]
            call = (imslog.replace if len(data) == 2 else
                    imslog.insert if "after_image" in images else imslog.delete)
            log.commit(call("TESTDB", own.name, *data, key=key))
            wanted.append({name: {f"f{i}": value for i, (_, value) in enumerate(image)}
                           for name, image in images.items()})
            if own is low:
                wanted[-1]["parent_key"] = {"top": {"f0": parent[0][1]}}
        result = on_every_kernel(f"--dbd={dbd(*top.statements('0'), *low.statements('TOP'))}",
                                 top.flag(), low.flag(), "--ccsid=37", write("log", log.bytes()))
        equal([{name: change[name] for name in change if name.endswith(("_image", "_key"))}
               for change in spelt(result)], wanted)


@test
def long_text():
    """Text that fills several vectors loses only the blanks after its last letter, wherever that is"""
    for size in (65, 128, 129, 200, 256, 257):
        entries = [f"05 A PIC X({size})", "05 N PIC 9", f"05 B PIC X({size})"]
        texts = ["", *(f"{first}{letter:>{at}}" for first, letter in ((" ", "x"), ("a", "é"))
                       for at in range(1, size))]
        records = extract(*(ebcdic(f"{a:{size}}7{b:{size}}") for a, b in zip(texts, texts[::-1])))
        for options, width in (("STRIP TRAILING SPACES", 0), ("", size)):
            equal([list(change["after_image"].values())
                   for change in on_every_kernel(script(entries, options), *records).changes],
                  [[a.ljust(width), 7, b.ljust(width)] for a, b in zip(texts, texts[::-1])])


@test
def shifted_text():
    """Double bytes come out right in fields that lie side by side, beside ones that are spoilt"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS // 4):
        fields = [MixedText(rng) for _ in range(rng.randint(1, 20))]
        rows = [[field.draw(rng) for field in fields] for _ in range(60)]
        result = convert([f"05 F{i} {field.clause}" for i, field in enumerate(fields)],
                         *(b"".join(data for data, _ in row) for row in rows), ccsid=939)
        equal([list(change["after_image"].values()) for change in spelt(result)],
              [[wanted for _, wanted in row] for row in rows])


@test
def dirty_records():
    """With tables, views, short records and bad bytes, the kernels agree and write valid JSON"""
    rng = random.Random(SEED)
    for _ in range(ROUNDS):
        layout = Layout(rng)
        records = extract(*(layout.record() for _ in range(40)))
        action = rng.choice(["SETNULL", "SETNULL", "SETZERO", "KEEP", "SETSPACE", "SET '1'"])
        options = rng.sample(["PSEUDO NULL = NO", "QUOTE DECIMALS", "STRIP NULLS",
                              "STRIP TRAILING SPACES"], 2)
        page = f"--ccsid={rng.choice([37, 37, 875, 939, 1140])}"
        scripted = script(layout.entries, ", ".join(options),
                          f"INVALID FEED.ALLNUM {action}; INVALID FEED.ALLCHAR {action}; "
                          + layout.rules())
        for described in (f"--copybook={copybook(*layout.entries)}", scripted):
            equal(len(spelt(on_every_kernel(described, page, *records))), 40, "numbers of changes")


@test
def unknown_kernel():
    """A kernel that the processor lacks is refused, and not quietly replaced"""
    weir("convert", f"--copybook={copybook('05 A PIC X')}", *extract("C1"),
         env={"WEIR_KERNEL": "sse"},
         status=1).says('WEIR_KERNEL is "sse"', "portable")


main()
