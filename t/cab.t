#!/usr/bin/python3
"""create, add, modify and remove."""

import os
import pathlib
import shutil
import stat
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from server import CAB, Server, add, create, delivered, display, engine, run_until_idle
from simulation import BANK, simulate
from weirtest import EXAMPLES, equal, main, parse_lines, test, weir, write


def cab_text():
    return pathlib.Path(CAB).read_text()


def own_descriptions():
    shutil.copytree(EXAMPLES, "mine")
    return [flag.replace(str(EXAMPLES), "mine") for flag in BANK]


@test
def zeros_before_any_run():
    """display works before the first run, and shows the cab's settings with zeros"""
    create("--size=2M")
    add("files")
    shown = display()
    equal(shown["state"], "down")
    equal([shown["logstream"][name] for name in ("size_bytes", "used_percent", "peak_percent",
                                                 "throttled_seconds", "offloaded_bytes")],
          [2 << 20, 0, 0, 0, 0])
    equal(shown["cpu_seconds"], {"general": 0, "ziip": 0})
    equal([(s["name"], s["releasable"]) for s in shown["sources"]], [("IMS1", [])])
    equal([(e["name"], e["changes"], e["lag_seconds"]) for e in shown["engines"]], [("files", 0, 0)])


@test
def stored_copy():
    """a description that is edited or deleted later changes nothing until modify names it"""
    simulate("--to=logs/", "--changes=50")
    create()
    described = own_descriptions()
    add("before", described=described)
    add("after", described=described)
    card = pathlib.Path("mine/card.cpy")
    write(card, card.read_text().replace("CARD-NUMBER", "PAN"))
    weir("modify", CAB, "--engine=after", "--copybook=CARD=mine/card.cpy").says("card.cpy has changed")
    weir("modify", CAB, "--engine=before", "--max-rate=1000000")
    shutil.rmtree("mine")
    run_until_idle()
    equal(parse_lines(delivered("before")), model.expected({"IMS1": "logs"}))
    equal(delivered("after"), delivered("before").replace(b'"card_number"', b'"pan"'))
    assert b'"pan"' in delivered("after")


@test
def paths_follow_the_cab():
    """paths are typed from the working folder, and stored so that the whole site can move"""
    simulate("--to=site/logs/", "--changes=20")
    described = own_descriptions()
    weir("create", "site/bank.cab", "--source=IMS1=site/logs")
    weir("add", "site/bank.cab", "--engine=e", *described, "--to=site/out/")
    os.rename("site", "moved")
    run_until_idle(cab="moved/bank.cab")
    equal(parse_lines(delivered("moved/out")), model.expected({"IMS1": "moved/logs"}))


@test
def text_stays_text():
    """quotes, backslashes and ${HOME} in a path, and descriptions in EBCDIC, survive the cab"""
    odd = "it's \\ ${HOME} #é"
    simulate("--to", f"{odd}/", "--changes=20")
    write("bank.dbd", (EXAMPLES / "bank.dbd").read_text().encode("cp037"))
    create(sources={"IMS1": odd})
    add("e", "--source-ccsid=37", f"--to={odd} out/", described=["--dbd=bank.dbd", *BANK[1:]])
    write(CAB, b"\xEF\xBB\xBF" + pathlib.Path(CAB).read_bytes().replace(b"\n", b"\r\n"))
    run_until_idle()
    equal(parse_lines(delivered(f"{odd} out")), model.expected({"IMS1": odd}))


@test
def refusals_change_nothing():
    """a bad edit says why, and leaves the cab as it was"""
    create()
    add("files")
    before = cab_text()
    write("bad.cpy", "       01 A.\n          05 B PIC Q(3).\n")
    for words, status, phrase in [
        (["create", CAB, "--source=A=logs"], 1, "exists already"),
        (["add", CAB, "--engine=files", *BANK, "--to=x/"], 1, "already"),
        (["add", CAB, "--engine=../up", *BANK, "--to=x/"], 1, "cannot be the name"),
        (["add", CAB, "--engine=e", BANK[0], "--copybook=CARD=bad.cpy", "--to=x/"], 1, "bad.cpy:2:"),
        (["add", CAB, "--engine=e", *BANK], 2, "needs a target"),
        (["add", CAB, "--engine=e", *BANK, "--to=logs/"], 1, "folder of a source"),
        (["add", CAB, "--engine=e", *BANK, "--to=x/", "--load=bad.cpy"], 2, "--load needs --from"),
        (["add", CAB, "--engine=e", *BANK, "--to=x/", "--from=noon"], 2, "--from cannot be"),
        (["modify", CAB, "--lowoffload=90"], 2, "must be below"),
        (["modify", CAB, "--max-rate=5"], 2, "--engine=NAME"),
        (["modify", CAB, "--engine=fils", "--max-rate=5"], 1, "Did you mean --engine=files?"),
        (["modify", CAB, "--sise=1M"], 2, "Did you mean --size?"),
        (["remove", CAB, "--source=IMS9"], 1, "no source 'IMS9'"),
        (["add", "other.cab", "--engine=e", *BANK, "--to=x/"], 1, "weir create"),
    ]:
        weir(*words, status=status).says(phrase)
        equal(cab_text(), before)


@test
def modify_and_remove():
    """modify replaces just the settings that it names, and remove forgets an engine's place"""
    simulate("--to=logs/", "--changes=20")
    create("--size=1M")
    add("files", "--max-rate=100000")
    weir("modify", CAB, "--source=IMS2=logs2", "--batch").says("does not exist yet")
    weir("modify", CAB, "--engine=files", "--unset=max-rate")
    assert "max-rate" not in cab_text() and "'1M'" in cab_text()
    equal([part.count("batch") for part in cab_text().split("\nsource ")], [0, 0, 1])
    weir("remove", CAB, "--source=IMS2")
    run_until_idle()
    weir("remove", CAB, "--engine=files")
    add("files")
    run_until_idle(status=1).says("no record of writing")
    os.rename("files", "first")
    run_until_idle()
    equal(delivered("files"), delivered("first"))


@test
def refused_while_mounted():
    """edits, and a second server, are refused while the cab is mounted"""
    create()
    add("files")
    with Server():
        for words in (["modify", CAB, "--size=1M"], ["remove", CAB, "--engine=files"], ["run", CAB],
                      ["mount", CAB], ["add", CAB, "--engine=e", *BANK, "--to=e/"]):
            weir(*words, status=1).says("is mounted")


@test
def damaged_cab():
    """a cab that is mistyped, foreign or from a later release is refused with the place"""
    create("--size=1M")
    good = cab_text()
    for text, phrase in [(good + "sise = 5\n", "no such option 'sise'"),
                         (good.replace("'1M'", "'big'"), "--size takes a size"),
                         (good.replace("version = 1", "version = 2\nnew = 1"), "has format 2"),
                         (good + "engine 'bare' {\n}\n", "engine bare has no id"),
                         ("\0\1binary", "not a Weir cab")]:
        write(CAB, text)
        weir("display", CAB, status=1).says(CAB, phrase)


@test
def private_state():
    """no other user can read the cab, the state or the output, or reach the socket"""
    os.umask(0)
    simulate("--to=logs/", "--changes=20")
    create("--state=kept")
    add("files")
    with Server() as server:
        server.wait_for_changes("files", 20)
        for path in [CAB, "files", "kept", *pathlib.Path("files").iterdir(),
                     *pathlib.Path("kept").rglob("*")]:
            equal(os.stat(path).st_mode & stat.S_IRWXO, 0, f"permissions of {path}")
        equal(stat.S_IMODE(os.stat("kept/control").st_mode), 0o600)


@test
def draft_beside_the_cab():
    """an edit leaves the user's bank.cab.new alone"""
    create()
    draft = write(f"{CAB}.new", "mine")
    add("files")
    equal(draft.read_text(), "mine")


@test
def link_to_a_site():
    """a link in another folder names the same site, and an edit through it leaves it a link"""
    simulate("--to=site/logs/", "--changes=50")
    create(sources={"IMS1": "site/logs"}, cab="site/real.cab")
    os.symlink("site/real.cab", CAB)
    add("files")
    run_until_idle()
    equal(engine("files", "site/real.cab")["changes"], 50)
    equal((os.path.islink(CAB), sorted(os.listdir())), (True, [CAB, "files", "site"]))


@test
def cab_that_is_kept_elsewhere():
    """a cab that was moved and linked back keeps its site, and is edited where it lies"""
    simulate("--to=logs/", "--changes=50")
    create()
    add("files")
    run_until_idle()
    os.mkdir("kept")
    os.rename(CAB, f"kept/{CAB}")
    os.symlink(f"kept/{CAB}", CAB)
    add("more")
    run_until_idle()
    equal([engine(name)["changes"] for name in ("files", "more")], [50, 50])
    equal((os.path.islink(CAB), os.listdir("kept")), (True, [CAB]))


@test
def moving_the_state():
    """the cab cannot be pointed away from its checkpoints, but follows them once they have moved"""
    simulate("--to=logs/", "--changes=50")
    create()
    add("files")
    run_until_idle()
    before = cab_text()
    weir("modify", CAB, "--state=elsewhere", status=1).says("the checkpoints are in bank.cab.state")
    weir("add", CAB, "--engine=b", *BANK, "--to=b/", "--state=elsewhere", status=1).says("has none")
    equal(cab_text(), before)
    os.rename(f"{CAB}.state", "moved")
    weir("modify", CAB, "--state=moved")
    weir("modify", CAB, "--unset=state", status=1).says("the checkpoints are in moved")
    run_until_idle()
    equal(parse_lines(delivered("files")), model.expected({"IMS1": "logs"}))


@test
def replay_spares_the_site():
    """convert --cab overwrites neither the cab, a description, nor a receiver of the engine"""
    simulate("--to=logs/", "--changes=50")
    create()
    add("files", described=own_descriptions())
    run_until_idle()
    for path in map(pathlib.Path, (CAB, "mine/card.cpy", "files/files.0000000001.jsonl")):
        before = path.read_bytes()
        weir("convert", "--cab", CAB, "--engine=files", f"--to={path}", "logs", status=1).says(str(path))
        equal(path.read_bytes(), before)


main()
