#!/usr/bin/python3
"""The data capture exit, as the programs that call it see it."""

import datetime
import os
import resource
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from spooling import (BAD_CALL, DONE, LIBRARY, NO_MEMORY, NO_SPOOL, NOT_WRITTEN, UNIT_FAILED, buyer,
                      call, ebcdic, make_spool, record, run_caller, shop, spool_files)
from weirtest import BUILD, SANITIZED, Skip, equal, main, test, weir, write

ITEM = b"\x00\x0a" + ebcdic("I001nail")
ITEM_KEY = "B001O001I001"
ANCESTORS = [("BUYER", "B001anna"), ("ORDER", "O001rush")]


def changes(described):
    return weir("convert", *described, "spool").changes


def buyers(described):
    return [change["after_image"]["buyerid"] for change in changes(described)]


def spooled_shop(*arguments, **more):
    described = shop(*arguments, **more)
    make_spool(described)
    return described


def item_life(exits):
    """What comes of an insert, a replace, a delete and a cascade that pass all they have."""
    described = spooled_shop(exits)
    longer = b"\x00\x0c" + ebcdic("I001bolt..")
    record(call("ISRT", "ITEM", ITEM_KEY, ITEM, path=ANCESTORS),
           call("REPL", "ITEM", ITEM_KEY, longer, before=ITEM, path=ANCESTORS),
           call("DLET", "ITEM", ITEM_KEY, ITEM, path=ANCESTORS),
           call("CASC", "ITEM", ITEM_KEY, ITEM, path=ANCESTORS), "commit")
    return changes(described)


def notes(found):
    return [(c["change_op"], c.get("before_image", {}).get("note"),
             c.get("after_image", {}).get("note"), c.get("cascade", False)) for c in found]


@test
def changes_arrive_whole():
    """each kind of change arrives with its images, its parents' keys and the time of the call"""
    start = datetime.datetime.now(datetime.timezone.utc)
    found = item_life("SQDICDCL")
    equal(notes(found), [("I", None, "nail", False), ("U", "nail", "bolt", False),
                         ("D", "nail", None, False), ("D", "nail", None, True)])
    equal([c["seq"] for c in found], [1, 2, 3, 4])
    for change in found:
        equal(change["parent_key"], {"buyer": {"buyerid": "B001"}, "order": {"orderid": "O001"}})
        assert "path" not in change
        assert start <= datetime.datetime.fromisoformat(change["timestamp"]) \
            <= datetime.datetime.now(datetime.timezone.utc)


@test
def dbd_decides_path():
    """PATH passes the ancestors, and a cascade follows its own group"""
    found = item_life("(SQDICDCL,PATH,(CASCADE,NODATA))")
    equal([c.get("path") for c in found], [{"buyer": {"buyerid": "B001", "note": "anna"},
                                            "order": {"orderid": "O001", "note": "rush"}}] * 3 + [None])
    equal(found[3]["before_image"], {"itemid": "I001"})


@test
def dbd_decides_operations():
    """NOCASCADE, NODLET and NOBEFORE leave out what they name"""
    equal(notes(item_life("(SQDICDCL,NOBEFORE,NODLET,(NOCASCADE))")),
          [("I", None, "nail", False), ("U", None, "bolt", False)])


@test
def dbd_keeps_data_out():
    """under NODATA and NOKEY those bytes never reach the spool"""
    make_spool(shop("(SQDICDCL,NOKEY)", item_exits="(SQDICDCL,NODATA)"))
    record(call("ISRT", "ITEM", "B002O002I001", ITEM, path=ANCESTORS),
           call("ISRT", "ORDER", "B003O003", "O003slow"), "commit")
    stored = spool_files()[0].read_bytes()
    equal([ebcdic(text) in stored for text in ("B002O002I001", "nail", "anna", "slow", "B003")],
          [True, False, False, True, False])


@test
def coverage():
    """a segment is recorded only if its EXIT= names the exit and logs nothing"""
    for number, (exits, verdict) in enumerate([
            ("NONE", "not covered"), ("OTHER", "not covered"), ("(*,LOG)", "not covered"),
            ("(SQDICDCL,LOG)", "left to the log"), ("((SQDICDCL),(*,LOG))", "left to the log"),
            ("((OTHER),(SQDICDCL))", "recorded")]):
        described, folder = shop(item_exits=exits), f"spool{number}"
        made = make_spool(described, folder=folder)
        assert f"ITEM      {verdict}" in made.out.decode(), made.out
        equal("leaves its changes to the log" in made.err, verdict == "left to the log")
        record(buyer("B001"), call("ISRT", "ITEM", ITEM_KEY, ITEM), "commit",
               env={"WEIR_SPOOL": folder})
        equal([c["object_name"] for c in weir("convert", *described, folder).changes],
              ["BUYER", "ITEM"] if verdict == "recorded" else ["BUYER"], exits)


@test
def spool_refusals():
    """weir spool refuses what would record nothing, record twice, or mix with other files"""
    make_spool(shop("(SQDICDCL,LOG)"), status=1).says("shop.dbd:1", "would record no segment")
    make_spool(shop("((SQDICDCL),(SQDICDCL))"), status=1).says("more than once")
    assert not os.path.exists("spool")
    write("logs/a.slds", b"")
    make_spool(shop(), folder="logs", status=1).says("a.slds")
    make_spool(shop())
    make_spool(shop("OTHER"), "--exit=other", status=1).says("is for the exit SQDICDCL")
    weir("spool", "spool", status=2)


@test
def only_committed_work():
    """an abort, a ROLS and a program's end undo what they should, and no more"""
    described = spooled_shop()
    record(buyer("AAAA"), "abort", "commit",
           "sets 1", buyer("BBBB"), "rols 1", buyer("KEP1"), "sets 2", buyer("CCCC"), "sets 3",
           buyer("DDDD"), "rols 2", buyer("EEEE"), "rols 2", buyer("KEP2"), "commit",
           "sets 1", buyer("FFFF"), "rols 1", "commit",
           buyer("KEP3"), "commit", buyer("GGGG"))
    found = changes(described)
    equal([(c["after_image"]["buyerid"], c["seq"]) for c in found],
          [("KEP1", 1), ("KEP2", 2), ("KEP3", 1)])
    assert found[0]["uow"] == found[1]["uow"] != found[2]["uow"]


@test
def bad_calls():
    """a call that does not fit the DBD returns 16 and says why, and its unit cannot commit"""
    described = spooled_shop("(SQDICDCL,PATH)")
    for lines, message in [
            ([call("ISRT", "BUYER", "B00", "B001anna")], "key of 3 bytes, and the DBD says 4"),
            ([call("ISRT", "BUYER", "B001", "B001ann")], "segment of 7 bytes, and the DBD says 8"),
            ([call("ISRT", "BUYER", "B001", "")], "no data XSDB"),
            ([call("REPL", "BUYER", "B001", "B001anna")], "no before XSDB"),
            ([call("ISRT", "ITEM", ITEM_KEY, ITEM, path=ANCESTORS[:1])], "no path XSDB of ORDER"),
            ([call("ISRT", "ITEM", ITEM_KEY, ITEM, path=ANCESTORS[::-1])], "no path XSDB of BUYER"),
            ([call("ISRT", "ITEM", ITEM_KEY, b"\x0a\x00" + ITEM[2:], path=ANCESTORS)], "big-endian"),
            ([call("GHU", "BUYER", "B001", "B001anna")], "call function 'GHU '"),
            ([call("ISRT", "SELLER", "B001", "B001anna")], "no segment 'SELLER  '"),
            (["rols 7"], "token 7"),
            (["version V2", buyer("B001"), "version V1"], "another DBD version than 'V1'")]:
        result = run_caller([buyer("LOST"), *lines, buyer("LOST"), "commit", buyer("KEPT"), "commit"])
        equal(result.codes, [DONE, BAD_CALL, UNIT_FAILED, UNIT_FAILED, DONE, DONE], message)
        assert "ann" not in result.says(message).err.replace("cannot", "")
    equal(buyers(described), ["KEPT"] * 11)


@test
def no_spool():
    """without a usable spool a call returns 16 and names the cause"""
    def says(message, **how):
        equal(run_caller([buyer("B001"), "commit"], **how).says(message).codes,
              [NO_SPOOL, UNIT_FAILED])
    says("WEIR_SPOOL is not set", env={})
    says("Make the spool with `weir spool`")
    make_spool(shop("OTHER"), "--exit=OTHER")
    says("the spool is for the exit OTHER")
    with open("spool/.rules", "r+b") as rules:
        rules.truncate(40)
    says("rules are damaged")


@test
def failed_commits():
    """a commit that cannot be written returns 16 and is never delivered, and the next one works"""
    described = spooled_shop()
    for point in ("write", "sync"):
        result = run_caller([buyer("LOST"), f"fault {point} fail", "commit"])
        equal(result.says("Input/output error").codes, [DONE, NOT_WRITTEN], point)
        equal(buyers(described), [])
    result = run_caller([buyer("LOST"), "fault sync fail", "commit", buyer("KEPT"), "commit"])
    equal(result.codes, [DONE, NOT_WRITTEN, DONE, DONE])
    equal(buyers(described), ["KEPT"])
    record(buyer("SAFE"), "fault mark fail", "commit")  # It is durable by then.
    equal(buyers(described), ["KEPT", "SAFE"])


@test
def program_survives():
    """no memory, a limit on file size and an unread standard error do not end the program"""
    described = spooled_shop()
    result = run_caller([buyer("LOST"), "fault memory fail", *[buyer("LOST")] * 2, "abort",
                         *[buyer("KEPT")] * 2, "commit"])
    equal(result.says("out of memory").codes, [DONE, NO_MEMORY, UNIT_FAILED, DONE, DONE, DONE, DONE])

    result = run_caller([*[buyer("LOST")] * 20, "commit"],
                        env={"WEIR_SPOOL": "spool", "GCOV_PREFIX": os.devnull},  # The limit would cut its counts.
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    equal(result.says("ulimit -f").codes[-1], NOT_WRITTEN)

    unread, stderr = os.pipe()
    os.close(unread)
    equal(run_caller(["rols 1", "abort"], stderr=stderr).codes, [BAD_CALL, DONE])
    os.close(stderr)
    equal(buyers(described), ["KEPT"] * 2)


@test
def forks():
    """a child commits only its own work, and the exit keeps no descriptor for it to inherit"""
    described = spooled_shop()
    write("child", "\n".join([buyer("KID1"), "commit"]))
    result = run_caller(["descriptors", buyer("OLD1"), "commit", buyer("OLD2"), "fork child",
                         buyer("OLD3"), "commit", "descriptors"])
    lines = result.out.splitlines()
    equal(lines[-1], lines[0])
    found = changes(described)
    equal([c["after_image"]["buyerid"] for c in found], ["OLD1", "KID1", "OLD2", "OLD3"])
    equal(len({c["uow"] for c in found}), 3)


@test
def threads():
    """each thread has a unit of its own"""
    described = spooled_shop()
    for name in "ABCD":
        write(name, "\n".join(line for n in range(40) for line in (
            buyer(f"{name}{n:03}"), buyer(f"{name}{n:03}"), "abort" if n % 4 == 0 else "commit")))
    record(buyer("MAIN"), "threads A B C D", "commit")
    found = buyers(described)
    equal(found[0:-1:2], found[1:-1:2])
    for name in "ABCD":
        equal([key for key in found[::2] if key[0] == name],
              [f"{name}{n:03}" for n in range(40) if n % 4])
    equal(found[-1], "MAIN")


@test
def large_changes():
    """a change that is longer than a log record arrives whole"""
    described = spooled_shop(order_bytes=32767)
    before, after = (ebcdic("O001") + bytes([byte]) * 32763 for byte in (0xC1, 0xC2))
    record(call("REPL", "ORDER", "B001O001", after, before=before), "commit")
    [change] = changes(described)
    equal([change[image]["_raw"] for image in ("before_image", "after_image")],
          [before.hex().upper(), after.hex().upper()])


@test
def small_library():
    """the library needs only libc, exports only its entry points, and cannot end a process"""
    if SANITIZED or BUILD.name == "coverage":
        raise Skip("sanitizers and counters add symbols")
    def symbols(kind):
        listed = subprocess.check_output(["nm", "-D", "-j", kind, LIBRARY], text=True)
        return {name.split("@")[0] for name in listed.split()}
    equal(symbols("--defined-only"),
          {f"SQDICDCL{suffix}" for suffix in ("", "_COMMIT", "_ABORT", "_SETS", "_ROLS")})
    equal(symbols("--undefined-only") & {"exit", "_exit", "abort", "signal", "sigaction"}, set())
    needed = [line for line in subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
              .splitlines() if "NEEDED" in line and "[ld" not in line]
    assert len(needed) == 1 and "libc.so" in needed[0], needed


@test
def another_name():
    """a library built under another name records what the DBD gives that name"""
    library = BUILD / "CAPTURE2.so"
    described = shop("CAPTURE2", item_exits="SQDICDCL")
    make_spool(described, "--exit=CAPTURE2")
    record(buyer("B001"), call("ISRT", "ITEM", ITEM_KEY, ITEM), "commit", name="CAPTURE2",
           library=library, env={"WEIR_SPOOL": "elsewhere", "WEIR_SPOOL_CAPTURE2": "spool"})
    equal(buyers(described), ["B001"])


main()
