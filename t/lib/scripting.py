"""A tiny bank, and scripts over it, for the tests of the script language."""

import imslog
from imslog import ebcdic as text
from weirtest import weir, write

DBD = """\
         DBD   NAME=BANKDB,ACCESS=HDAM,EXIT=(*,LOG)
         SEGM  NAME=CUST,PARENT=0,BYTES=16
         FIELD NAME=(CUSTID,SEQ,U),START=1,BYTES=6,TYPE=C
         SEGM  NAME=ACCT,PARENT=CUST,BYTES=11
         FIELD NAME=(ACCTNO,SEQ,U),START=1,BYTES=6,TYPE=C
         SEGM  NAME=NOTE,PARENT=CUST,BYTES=(24,8)
         FIELD NAME=(NOTENO,SEQ,U),START=3,BYTES=2,TYPE=C
         DBDGEN
"""


def copybook(*items):
    return "".join(f"       {item}.\n" for item in items)


CUST = copybook("01 CUST-REC", "   05 CUST-ID PIC X(6)", "   05 CUST-NAME PIC X(10)")
ACCT = copybook("01 ACCT-REC", "   05 ACCT-NO PIC X(6)", "   05 ACCT-BAL PIC S9(7)V99 COMP-3")
DESCRIPTIONS = """\
BEGIN GROUP BANK;
DESCRIPTION IMSDBD bank.dbd AS BANKDB;
DESCRIPTION COBOL cust.cpy AS CUSTOMER FOR SEGMENT CUST IN DATABASE BANKDB;
DESCRIPTION COBOL acct.cpy AS ACCOUNT FOR SEGMENT ACCT IN DATABASE BANKDB;
END GROUP;
"""
SOURCE = "DATASTORE cdc:///bank OF IMSCDC AS FEED DESCRIBED BY GROUP BANK;\n"
TARGET = "DATASTORE '-' OF JSON AS OUT DESCRIBED BY GROUP BANK;\n"

# 2024-03-05T14:07:09.123456Z is 1,709,647,629 s after 1970, itself 2,208,988,800 s after 1900.
STCK = ((1_709_647_629 + 2_208_988_800) * 1_000_000 + 123_456) << 12


def packed(number, size):
    return bytes.fromhex(f"{abs(number):0{2 * size - 1}}{'D' if number < 0 else 'C'}")


def change(segment, key, after=None, before=None, **more):
    return {"database": "BANKDB", "segment": segment, "key": key, "after": after, "before": before,
            **more}


def customer(name="Ada", number="C00042"):
    return change("CUST", text(number), text(number) + text(name, 10))


def account(after=None, before=None, number="A10001"):
    """Balances are cents, or the bytes themselves."""
    def image(balance):
        if balance is None:
            return None
        return text(number) + (balance if isinstance(balance, bytes) else packed(balance, 5))
    return change("ACCT", text("C00042" + number), image(after), image(before))


def call(c):
    after, before = c["after"], c["before"]
    function = "DLET" if after is None else "ISRT" if before is None else "REPL"
    return imslog.change(c["database"], c["segment"], function, key=c["key"], data=after or before,
                         before=after and before, path=c.get("path", {}).items(),
                         version=c.get("version"))


def write_log(units, path="bank.log"):
    """Each unit is a list of changes. All the calls are made at STCK."""
    log = imslog.Log(clock=STCK, step=0)
    for unit in units:
        log.commit(*map(call, unit))
    return write(path, log.bytes())


def write_bank(folder="."):
    for name, contents in {"bank.dbd": DBD, "cust.cpy": CUST, "acct.cpy": ACCT}.items():
        write(f"{folder}/{name}", contents)


def script(body="REPLICATE(OUT)", *, options="", fields="", descriptions=DESCRIPTIONS,
           stores=SOURCE + TARGET, into="OUT"):
    """With the default parts, `options` is line 1, `fields` line 9 and `body` line 11."""
    return (f"{f'OPTIONS {options};' if options else ''}\n{descriptions}{stores}{fields}\n"
            f"PROCESS INTO {into} SELECT {{\n{body}\n}} FROM FEED;\n")


def run(source, *units, flags=(), **how):
    """Converts a log of these units with a script."""
    write_bank()
    write("engine.sqd", source)
    return weir("convert", "--script", "engine.sqd", *flags, write_log(units or [[customer()]]),
                **how)


def run_flat(items, records, body="REPLICATE(OUT)", *, options="", fields="", **how):
    """Converts records, each with an RDW, that the copybook of these items describes."""
    write("flat.cpy", copybook("01 REC", *(f"   {item}" for item in items)))
    write("flat.dat", b"".join((len(r) + 4).to_bytes(2, "big") + b"\0\0" + r for r in records))
    write("engine.sqd", script(
        body, options=options, fields=fields,
        descriptions="DESCRIPTION COBOL flat.cpy AS FLAT;\n",
        stores="DATASTORE cdc:/// OF BINARY AS FEED DESCRIBED BY FLAT;\n"
               "DATASTORE '-' OF JSON AS OUT DESCRIBED BY FLAT;\n"))
    return weir("convert", "--script", "engine.sqd", "--framing", "rdw", "flat.dat", **how)


def images(result):
    return [c.get("after_image", c.get("before_image")) for c in result.changes]
