#!/usr/bin/python3
"""The source keeps to the layers that docs/architecture.md gives it."""

import graphlib
import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from weirtest import ROOT, equal, main, test

GUIDE = (ROOT / "docs/architecture.md").read_text()
# From the top down: each folder, and those that it may use.
TABLE = {folder: re.findall(r"`(\S+)/`", used) for folder, used in
         re.findall(r"^\| `(\S+)/` \|[^|]*\|([^|]*)\|$", GUIDE, re.MULTILINE)}
NOT_PRODUCT = ("bench", "build", "debian", "t")
SOURCES = {str(path.relative_to(ROOT)): path.read_text()
           for top in ROOT.glob("[!.]*") if top.name not in NOT_PRODUCT
           for pattern in ("**/*.[ch]", "**/*.def") for path in top.glob(pattern)}


def includes(text):
    """Those that are the project's own, in either kind of bracket."""
    return [name for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.*?)[">]', text, re.MULTILINE)
            if bracket == '"' or (ROOT / name).exists()]


def table_faults(table):
    order = list(table)
    return [f"{folder}/ may use {used}/, which is not below it"
            for n, folder in enumerate(order) for used in table[folder] if used not in order[n + 1:]]


def include_faults(sources):
    usable = {}
    for folder in reversed(TABLE):
        usable[folder] = {folder}.union(*(usable.get(used, ()) for used in TABLE[folder]))

    graph = {path: includes(text) for path, text in sources.items()}
    faults = [f"{path} may not include {name}" for path, names in graph.items() for name in names
              if os.path.dirname(name) not in usable.get(os.path.dirname(path), ())]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        faults.append(f"a circle of headers: {', '.join(sorted(set(circle.args[1])))}")
    return faults


@test
def table():
    """the table has a row for each folder of source and no other, and points only downwards"""
    equal(sorted(TABLE), sorted({os.path.dirname(path) for path in SOURCES}))
    equal(table_faults(TABLE), [])


@test
def downwards():
    """every #include is one that the table allows, and no headers include each other in a circle"""
    equal(include_faults(SOURCES), [])


@test
def planted():
    """an include that points up, sideways, into the tests or in a circle is found"""
    for path, bracketed in [("base/span.h", '"ring/bell.h"'),
                            ("server/cli/print.c", "<server/help.h>"),
                            ("pipeline/capture/merge.c", '"pipeline/format/format.h"'),
                            ("conf/dbd.c", '"../ring/bell.h"'),
                            ("server/main.c", '"t/lib/unit.h"')]:
        faults = include_faults({path: f"{SOURCES[path]}#include {bracketed}\n"})
        equal(faults, [f"{path} may not include {bracketed[1:-1]}"])
    equal(include_faults({"base/a.h": '#include "base/b.h"', "base/b.h": '#include "base/a.h"'}),
          ["a circle of headers: base/a.h, base/b.h"])
    equal(table_faults({"high": ["low"], "low": ["high"]}), ["low/ may use high/, which is not below it"])


@test
def named_files():
    """every source file that the guide names is there"""
    equal([name for name in re.findall(r"`([\w-]+/[\w/-]+\.\w+)`", GUIDE) if "NAME" not in name and
           not (ROOT / name).exists() and not (ROOT / "pipeline" / name).exists()], [])


main()
