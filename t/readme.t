#!/usr/bin/python3
"""What the README shows, run as a reader would; and the links of the manual."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from terminal import Terminal, sessions
from weirtest import EXAMPLES, ROOT, WEIR, equal, main, parse_json, test, wait_for, weir

SESSIONS = sessions(ROOT / "README.md")


def as_in_a_checkout():
    os.mkdir("build")
    os.symlink(WEIR, "build/weir")
    os.symlink(EXAMPLES, "examples")


@test
def first_example():
    """the README's first commands print the change that it shows"""
    as_in_a_checkout()
    *steps, last = SESSIONS[0]
    with Terminal() as terminal:
        terminal.follow(steps)
        equal(parse_json(terminal.run(f"{last.command} 2>/dev/null")), parse_json(last.shown))


@test
def server_walk():
    """the README's walk ends with a display of a server that delivers"""
    as_in_a_checkout()
    *steps, watch = SESSIONS[1]
    with Terminal() as terminal:
        terminal.follow(steps)
        terminal.type(watch.command)
        wait_for(lambda: re.search(r"Engine files: running, [1-9]", terminal.screen()),
                 "the display to show changes")
        weir("unmount", "build/try/bank.cab")
    equal(os.listdir("build/try/out"), ["files.0000000001.jsonl"])


@test
def links():
    """every link in the manual leads to a file, and the README lists every page"""
    pages = sorted((ROOT / "docs").glob("*.md"))
    targets = {page: {(page.parent / link).resolve() for link in
                      re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text())}
               for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *pages]}
    equal([(page.name, link) for page, found in targets.items() for link in found if not link.exists()], [])
    equal([page.name for page in pages if page not in targets[ROOT / "README.md"]], [])


@test
def anchors():
    """every link to a part of a page names one of its headings"""
    def headings(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}

    equal([(page.name, path, anchor) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
           for path, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())
           if anchor not in headings(page.parent / path if path else page)], [])


main()
