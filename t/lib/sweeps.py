"""The sweeps: each takes a torture.Site through every `stride`th point of one kind of fault, from
a seeded start, and returns the number of schedules whose faults all fired."""

import itertools
import random

from disk import POWER_CUTS
from weirtest import SEED

ERRORS = {"open": ("EIO", "EMFILE", "ENOSPC"), "read": ("EIO",), "write": ("EIO", "ENOSPC"),
          "sync": ("EIO", "ENOSPC"), "rename": ("EIO", "ENOSPC"), "close": ("EIO",),
          "status": ("EIO",), "unlink": ("EIO",), "mkdir": ("ENOSPC",), "truncate": ("EIO",)}
HARMLESS = ("short:read", "short:write", "EINTR:read", "EINTR:write", "EINTR:open", "EINTR:sync",
            "EINTR:truncate")
EVENTS_OF_A_START = 60  # Recovery is over by then.


def sample(items, stride):
    items = list(items)
    return items[random.Random(f"{SEED} {len(items)}").randrange(min(stride, len(items)))::stride]


def endure_all(site, schedules):
    return sum(map(site.endure, schedules))


def endure_each_call(site, pattern, stride):
    """Counts up in the pattern's {} until a run makes too few calls."""
    first = random.Random(f"{SEED} {pattern}").randrange(stride) + 1
    schedules = map(pattern.format, itertools.count(first, stride))
    return sum(itertools.takewhile(bool, map(site.endure, schedules)))


def points(site):
    return range(len(site.undisturbed.events))


def points_before(site, *kinds):
    return [i for i, event in enumerate(site.undisturbed.events) if event.kind in kinds]


def midway(site):
    """A crash that leaves receivers attached, and a change half done."""
    renames = points_before(site, "rename")
    return f"kill:{renames[len(renames) // 3] if len(renames) > 1 else len(points(site)) // 2}"


def kills(site, stride):
    """a kill at each change to the disk"""
    return endure_all(site, sample((f"kill:{n} {then}" for n in points(site)
                                    for then in ("", "take", "look release drop look")), stride))


def power_cuts(site, stride):
    """a power cut at each change to the disk, and so before and after each sync"""
    return endure_all(site, sample((f"kill:{n} {cut}" for n in points(site) for cut in POWER_CUTS),
                                   stride))


def crashed_recoveries(site, stride):
    """a second kill or a power cut at each step of a recovery"""
    firsts = points_before(site, "mkdir", "rename")
    ends = itertools.cycle(("", "garble", "drop", "reorder", "garble"))
    return endure_all(site, sample((f"kill:{first + i % 2} kill:{second} {next(ends)}"
                                    for i, first in enumerate(firsts)
                                    for second in range(1, EVENTS_OF_A_START)), stride))


def failing_calls(site, stride):
    """each call failing, once and for good, in a first run and in a recovery"""
    return sum(endure_each_call(site, f"{before} {error}:{call}:{{}}{lasting}", stride)
               for before in ("", midway(site)) for call, errors in ERRORS.items()
               for error in errors for lasting in ("", "+"))


def harmless_faults(site, stride):
    """each read or write cut short, and each call interrupted"""
    return sum(endure_each_call(site, f"{before} {fault}:{{}}", stride) +
               site.endure(f"{before} {fault}:1+")
               for before in ("", midway(site)) for fault in HARMLESS)


def completions(site, stride):
    """each queued write ending short, refused or failed; then perhaps a power cut"""
    return sum(endure_each_call(site, f"{cause}:complete:{{}} {after}", stride)
               for cause in ("short", "EINTR", "EAGAIN", "EINVAL", "ECANCELED", "EIO", "ENOSPC")
               for after in ("", "garble"))


def failing_allocations(site, stride):
    """each allocation failing"""
    return endure_each_call(site, "ENOMEM:allocate:{}", stride)


def failed_syncs(site, stride):
    """each sync failing with its data left in the page cache; then a restart and a power cut"""
    return sum(endure_each_call(site, f"{before} EIO:sync:{{}} {after}", stride)
               for before in ("", midway(site))
               for after in ("look release drop look", "run drop", "kill:12 garble", "kill:20 reorder",
                             "kill:30 drop", "kill:45 garble"))


def random_schedule(chance):
    steps = []
    for _ in range(chance.randint(2, 4)):
        call = chance.choice(("open", "write", "sync", "sync", "rename"))
        number = chance.randint(1, 4 if call == "rename" else 30)
        steps += [chance.choice([
            f"kill:{chance.randrange(EVENTS_OF_A_START)}", f"kill:{chance.randrange(200)}",
            f"kill:{chance.randrange(200)}", f"{chance.choice(ERRORS[call])}:{call}:{number}"])]
        steps += chance.choice([[], ["release"], ["take"], ["look"]]) + chance.choice(
            [[], *([cut] for cut in POWER_CUTS)])
    return " ".join(steps)


def random_schedules(site, stride):
    """seeded schedules of two to four crashes and failures"""
    chance = random.Random(SEED)
    return endure_all(site, dict.fromkeys(random_schedule(chance) for _ in range(1200 // stride)))


SWEEPS = (kills, power_cuts, crashed_recoveries, failing_calls, harmless_faults,
          failing_allocations, failed_syncs, random_schedules)
