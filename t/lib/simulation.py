"""Runs `weir simulate` on the example bank, or on other descriptions, and reads its summary."""

import re
import types

from weirtest import EXAMPLES, weir, write

BANK_COPYBOOKS = [f"--copybook={name.upper()}={EXAMPLES / name}.cpy"
                  for name in ("customer", "account", "card", "posting")]
BANK = [f"--dbd={EXAMPLES / 'bank.dbd'}", *BANK_COPYBOOKS]


def bank_with_exit(options):
    """The same descriptions, with another EXIT=."""
    source = (EXAMPLES / "bank.dbd").read_text()
    usual = "EXIT=(*,KEY,DATA,NOPATH,(CASCADE,KEY,DATA,NOPATH),LOG)"
    assert usual in source
    return [f"--dbd={write('bank.dbd', source.replace(usual, options))}", *BANK_COPYBOOKS]


def summary(text):
    """The simulator's own counts. `aborted_changes` includes those that a ROLS undid."""
    found = re.search(r"committed (\S+) changes? in (\S+) units?; undid (\S+) changes?, "
                      r"by ROLS and in (\S+) aborted", text)
    assert found, f"no summary in: {text}"
    names = ("committed_changes", "committed_units", "aborted_changes", "aborted_units")
    counts = {name: int(count.replace(",", "")) for name, count in zip(names, found.groups())}
    start = re.search(r"--from (\S+)", text)
    snapshot_times = dict(re.findall(r"took the snapshot in (\S+) at (\S+)", text))
    return types.SimpleNamespace(**counts, from_time=start and start[1],
                                 snapshot_times=snapshot_times, text=text)


def simulate(*flags, described=BANK):
    return summary(weir("simulate", *described, *flags).err)


def source_flags(members):
    return [f"--source={name}={path}" for name, path in members.items()]
