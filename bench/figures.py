"""What a case is: a quantity of one job, or its ratio between two, and the target for that."""

import dataclasses
import functools
import math
import statistics


@dataclasses.dataclass
class Quantity:
    name: str
    of: callable  # Takes a Sample.
    more_is_better: bool


PER_CPU_SECOND = Quantity("changes per CPU-s", lambda s: s.changes / s.cpu, True)
PER_SECOND = Quantity("changes per second", lambda s: s.changes / s.elapsed, True)
BYTE_COST = Quantity("CPU per output byte", lambda s: s.cpu / s.output_bytes, False)
PEAK_MIB = Quantity("peak MiB", lambda s: s.peak_bytes / 2**20, False)
NANOS_EACH = Quantity("CPU ns per change", lambda s: s.cpu / s.changes * 1e9, False)
MILLISECONDS = Quantity("milliseconds", lambda s: s.elapsed * 1000, False)
CORE_PERCENT = Quantity("percent of a core", lambda s: 100 * s.cpu / s.elapsed, False)


def units_per_second(unit_size):
    return Quantity("units per second", lambda s: s.changes / unit_size / s.elapsed, True)


def in_formatters(thread):
    """How many formatters such a thread could keep busy: its rate, over one formatter's."""
    return Quantity("formatters fed", lambda s: s.thread_cpu["format"] / s.thread_cpu[thread], True)


@functools.cache
def take_samples(jobs, rounds):
    """The jobs take turns, and take turns to go first, so that drift favours neither. Cases that
    ask different things of the same jobs share their runs."""
    samples = [[] for _ in jobs]
    turns = list(zip(jobs, samples))
    for _ in range(rounds):
        for job, taken in turns:
            taken.append(job.run())
        turns.reverse()
    return samples


@dataclasses.dataclass
class Case:
    name: str
    quantity: Quantity
    job: object
    against: object = None
    target: object = None  # A number, or a function that gives one.

    @property
    def jobs(self):
        return tuple(job for job in (self.job, self.against) if job)

    def run(self, rounds):
        return Result(self, take_samples(self.jobs, rounds))


class Result:
    def __init__(self, case, samples):
        self.case = case
        self.samples = samples  # By job, then round.
        self.target = case.target() if callable(case.target) else case.target
        of = case.quantity.of
        self.figures = [of(ours) / (of(theirs[0]) if theirs else 1)
                        for ours, *theirs in zip(*samples)]
        self.figure = statistics.median(self.figures)

    @property
    def margin(self):
        """Below 1 when the target is missed or, without one, when the job is behind the other."""
        ratio = self.figure / (self.target or 1)
        return ratio if self.case.quantity.more_is_better else 1 / ratio if ratio else math.inf
