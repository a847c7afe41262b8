"""The table of results, worst first."""

import os
import platform
import re
import statistics

from measure import kernel_name

HEADINGS = ("case", "quantity", "median", "range", "target", "", "kernel",
            "job: CPU-s, elapsed s, MiB", "against")
RIGHT_ALIGNED = {2, 3, 4}


def machine():
    with open("/proc/cpuinfo", encoding="utf-8") as file:
        found = re.search(r"^model name\s*: (.*)", file.read(), re.MULTILINE)
    return (f"{found[1] if found else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"load {os.getloadavg()[0]:.1f}, kernel {kernel_name()}")


def number(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.2f}"


def usage(job, samples):
    cpu, elapsed, peak = (statistics.median(getattr(sample, name) for sample in samples)
                          for name in ("cpu", "elapsed", "peak_bytes"))
    return f"{job.label}: {cpu:.3f}, {elapsed:.4f}, {peak / 2**20:.0f}"


def kernels(case):
    names = (kernel_name(job.kernel) for job in case.jobs if hasattr(job, "kernel"))
    return "/".join(dict.fromkeys(names)) or "-"


def row(result):
    case = result.case
    times = "x" if case.against else ""
    target = verdict = ""
    if result.target is not None:
        target = f"{'>=' if case.quantity.more_is_better else '<='} {number(result.target)}{times}"
        verdict = "met" if result.margin >= 1 else "MISSED"
    usages = [usage(job, samples) for job, samples in zip(case.jobs, result.samples)]
    return (case.name, case.quantity.name, number(result.figure) + times,
            f"{number(min(result.figures))}-{number(max(result.figures))}", target, verdict,
            kernels(case), *(usages + [""])[:2])


def table(results):
    """Cases without a target come last, in the order of their ratios."""
    results = sorted(results, key=lambda r: (r.target is None, r.margin))
    rows = [HEADINGS, *map(row, results)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(cell.rjust(width) if i in RIGHT_ALIGNED else cell.ljust(width)
                               for i, (cell, width) in enumerate(zip(cells, widths))).rstrip()
                     for cells in rows)
