"""Reads a server's metrics over HTTP on the loopback address, and runs Prometheus's own tools."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess

from weirtest import TIMEOUT_SECONDS, Skip, equal

LOOPBACK = "127.0.0.1"

_reservations = []


def free_port():
    """It stays bound, so the kernel gives it to nobody else. A server with SO_REUSEADDR can still
    listen on it, and until one does, connections are refused."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    _reservations.append(reservation)
    return reservation.getsockname()[1]


def fetch(port, path, method="GET", host=LOOPBACK):
    """Returns the status and the text."""
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=TIMEOUT_SECONDS)) as link:
        link.request(method, path)
        response = link.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    """{'name{labels}': value}, with the names' weir_ left off."""
    status, text = fetch(port, "/metrics")
    equal(status, 200, text)
    samples = re.findall(r"^weir_(.*) (\S+)$", text, re.MULTILINE)
    equal(len(dict(samples)), len(samples), "counts of distinct and of all series")
    return {series: float(value) for series, value in samples}


def needs(program):
    if not shutil.which(program):
        raise Skip(f"{program} is not installed; Debian's package prometheus has it")
    return program


def promtool(*words, stdin=""):
    run = subprocess.run([needs("promtool"), *map(str, words)], input=stdin, capture_output=True,
                         text=True, check=False, timeout=TIMEOUT_SECONDS)
    equal(run.returncode, 0, run.stdout + run.stderr)
    return run.stdout + run.stderr
