"""Makes spools, and drives the data capture exit from C and from COBOL."""

import os
import pathlib
import subprocess

from weirtest import BUILD, EXAMPLES, ROOT, SANITIZED, TIMEOUT_SECONDS, Result, Skip, weir, write

LIBRARY = BUILD / "SQDICDCL.so"
DONE = (0, 0)
BAD_CALL, NO_SPOOL, NOT_WRITTEN, NO_MEMORY, UNIT_FAILED = ((16, reason) for reason in range(1, 6))


def ebcdic(text):
    return text.encode("cp037")


def shop(exits="SQDICDCL", item_exits=None, order_bytes=8, path="shop.dbd"):
    """Writes a DBD of three levels, each with a 4-byte key and a note, and gives its flag."""
    def statement(text, operand):
        if operand is None:
            return f" {text}"
        return f" {text},".ljust(71) + "X\n" + " " * 15 + f"EXIT={operand}"

    def segment(name, parent, size, own=None, start=1):
        return [statement(f"SEGM NAME={name},PARENT={parent},BYTES={size}", own),
                f" FIELD NAME=({name}ID,SEQ,U),START={start},BYTES=4",
                f" FIELD NAME=NOTE,START={start + 4},BYTES=4"]

    lines = [statement("DBD NAME=SHOP,ACCESS=HIDAM,VERSION='V1'", exits), " DATASET DD1=SHOP",
             *segment("BUYER", 0, 8), *segment("ORDER", "BUYER", order_bytes),
             *segment("ITEM", "ORDER", "(20,10)", item_exits, start=3), " DBDGEN", " END"]
    return [f"--dbd={write(path, os.linesep.join(lines))}"]


def make_spool(described, *flags, folder="spool", status=0):
    return weir("spool", folder, described[0], *flags, status=status)


def spool_files(folder="spool"):
    return sorted(pathlib.Path(folder).glob("*.spool"))


def call(function, segment, key, data, before=b"", path=(), physical=None, database="SHOP"):
    """A line of a script for t/bin/exit_caller. Text becomes EBCDIC."""
    def hex_of(value):
        return (ebcdic(value) if isinstance(value, str) else value).hex() or "-"
    physical = physical or {"CASC": "DLET", "FLD": "REPL"}.get(function, function)
    return " ".join(["call", function, physical, database, segment, *map(hex_of, (key, data, before)),
                     *(f"{name} {hex_of(image)}" for name, image in path)])


def buyer(key, note="note"):
    return call("ISRT", "BUYER", key, key + note)


def start_caller(lines, name="SQDICDCL", library=LIBRARY, env=None, **how):
    script = write(f"script.{len(list(pathlib.Path().glob('script.*')))}", "\n".join(lines) + "\n")
    with open(script, "rb") as stdin:
        return subprocess.Popen(
            [BUILD / "t/bin/exit_caller", library, name], stdin=stdin,
            env={**os.environ, **({"WEIR_SPOOL": "spool"} if env is None else env)},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how})


def finish(process, status=0):
    """Its result, with the (return code, reason code) of each call as `codes`."""
    out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    result = Result(subprocess.CompletedProcess(process.args, process.returncode, out, err or b""))
    assert result.status == status, f"status {result.status}, not {status}:\n{result.err}"
    result.codes = [tuple(map(int, line.split())) for line in out.splitlines() if line[-1:].isdigit()]
    return result


def run_caller(lines, status=0, **how):
    return finish(start_caller(lines, **how), status)


def record(*lines, **how):
    """Runs a script in which every call must succeed."""
    result = run_caller(lines, **how)
    assert set(result.codes) == {DONE} and not result.err, f"{result.codes}\n{result.err}"


def build_teller():
    if SANITIZED:
        raise Skip("a sanitized library cannot be loaded into GnuCOBOL's programs")
    subprocess.run(["cobc", "-x", "-Wall", "-Werror", "-I", EXAMPLES, "-I",
                    ROOT / "pipeline/capture-exit", EXAMPLES / "teller.cob"], check=True)


def start_teller(first, last):
    return subprocess.Popen(["./teller", str(first), str(last)], stdout=subprocess.PIPE, env={
        **os.environ, "WEIR_SPOOL": "spool", "COB_LIBRARY_PATH": str(BUILD),
        "COB_PRE_LOAD": "SQDICDCL"})
