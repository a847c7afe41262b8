#!/usr/bin/python3
"""What each release stored must open in every later one.

`t/samples.t --keep` adds this version's samples to t/samples/. Those of a release never change.
A folder spool-N holds only a spool, of that version of the format.
"""

import os
import pathlib
import re
import shlex
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import spooling
from imslog import Log, ebcdic, frame, insert
from server import CAB, add, create, delivered, display, run_until_idle
from weirtest import ROOT, equal, main, parse_lines, test, weir, write

SAMPLES = ROOT / "t/samples"
NOTES = ["first", "cold", "gap", "next"]
DBD = """\
         DBD   NAME=NOTES,ACCESS=HIDAM,EXIT=(*,KEY,DATA,LOG)
         SEGM  NAME=NOTE,PARENT=0,BYTES=8
         FIELD NAME=(TEXT,SEQ,U),START=1,BYTES=8,TYPE=C
         DBDGEN
"""


def make_samples():
    """A site with retention, an attached receiver, a cold start and a skipped gap; its next log;
    and a spool."""
    log = Log()
    for path in ("logs/first", "logs/cold", "lost", "logs/gap", "next"):
        if path in ("logs/first", "logs/cold"):
            log.cold_start()
        text = ebcdic(os.path.basename(path), 8)
        log.commit(insert("NOTES", "NOTE", text, key=text))
        if path == "logs/first":
            log.close()
        write(path, frame(log.take()))
    os.remove("lost")
    write("veto", "#!/bin/sh\nexit 1\n").chmod(0o755)
    create("--retpd=36500")
    add("files", "--pre-change-exit=./veto", described=[f"--dbd={write('notes.dbd', DBD)}"])
    skip = re.search(r"weir (skip .*)", run_until_idle(status=1).err)[1]
    weir(*shlex.split(skip), "--why=a sample", "--confirm")
    run_until_idle()
    spooling.make_spool(spooling.shop())
    spooling.record(spooling.buyer("ANNE"), "commit")
    for leftover in [*pathlib.Path().glob("script.*"), *pathlib.Path().glob("*.state/control")]:
        leftover.unlink()


def notes(changes):
    return [change["after_image"]["text"] for change in changes]


def check_samples():
    equal([engine["changes"] for engine in display()["engines"]], [3])
    equal([skip["why"] for skip in display()["skips"]], ["a sample"])
    shutil.move("next", "logs")
    run_until_idle()
    equal(notes(parse_lines(delivered("files"))), NOTES)
    equal(notes(weir("convert", "--dbd=notes.dbd", f"{CAB}.state/receivers").changes), NOTES)
    check_spool()


def check_spool():
    def spooled():
        return [change["after_image"] for change in weir("convert", *described, "spool").changes]

    described = spooling.shop()
    images = [{"buyerid": name, "note": "note"} for name in ("ANNE", "BERT")]
    equal(spooled(), images[:1])
    spooling.record(spooling.buyer("BERT"), "commit")
    equal(spooled(), images)


@test
def moved_site():
    """a site that this version stored goes on where it stopped, after being copied elsewhere"""
    os.chdir(write("made/here", "").parent)
    make_samples()
    os.chdir(shutil.copytree(".", "../copied"))
    shutil.rmtree("../made")
    check_samples()


@test
def earlier_releases():
    """so does one that an earlier release stored"""
    home = pathlib.Path.cwd()
    for release in SAMPLES.iterdir():
        os.chdir(shutil.copytree(release, home / release.name))
        (check_spool if release.name.startswith("spool-") else check_samples)()


if sys.argv[1:] == ["--keep"]:
    folder = SAMPLES / weir("--version").out.decode().split()[1]
    folder.mkdir(parents=True)
    os.chdir(folder)
    make_samples()
else:
    main()
