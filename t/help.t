#!/usr/bin/python3
"""Help, man pages, completion and the reference, which all come from the tables of flags."""

import os
import pathlib
import pty
import re
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from weirtest import BUILD, EXAMPLES, ROOT, Skip, equal, main, test, weir, write

VERBS = [name.replace("_", "-") for name in
         re.findall(r"^COMMAND\((\w+)\)", (ROOT / "server/commands.def").read_text(), re.MULTILINE)]
BASH_COMPLETION = pathlib.Path("/usr/share/bash-completion/bash_completion")


def flags_of(verb):
    return re.findall(r"^  (--\S+)", weir(verb, "--help").out.decode(), re.MULTILINE)


@test
def reference_is_current():
    """docs/commands.md is what the tables say"""
    assert (ROOT / "docs/commands.md").read_bytes() == weir("--help=markdown").out, \
        "docs/commands.md is out of date: run `make reference`, and commit it"


@test
def reference_is_whole():
    """the reference has every flag of every command, in tables of two columns"""
    page = weir("--help=markdown").out.decode()
    sections = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## )", page, re.MULTILINE | re.DOTALL))
    equal(list(sections), VERBS)
    for verb, section in sections.items():
        rows = [re.split(r"(?<!\\)\|", row)[1:-1] for row in re.findall(r"^\| `.*", section, re.MULTILINE)]
        equal([row for row in rows if len(row) != 2], [])
        equal([name for row in rows for name in re.findall(r"`(--[\w-]+)", row[0])],
              [flag.partition("=")[0] for flag in flags_of(verb)], verb)


def typeset(*verb):
    if not shutil.which("man"):
        raise Skip("man is not installed")
    shown = subprocess.run(["man", "--warnings=w", "-E", "UTF-8", "-l", "-"], capture_output=True, check=True,
                           input=weir(*verb, "--help=man").out,
                           env={**os.environ, "LC_ALL": "C.UTF-8", "MANWIDTH": "80"})
    equal(shown.stderr.decode(), "", f"warnings about {verb}")
    return shown.stdout.decode()


@test
def man_pages():
    """man shows each page without a warning, with flags and quotes that can be pasted"""
    equal(re.findall(r"^ +weir-(\S+)\(1\)$", typeset(), re.MULTILINE), VERBS)
    for verb in VERBS:
        page = typeset(verb)
        assert page.isascii(), page
        equal(re.findall(r"^ {7}(--\S+)", page.partition("\nOPTIONS\n")[2], re.MULTILINE), flags_of(verb), verb)


def completed(lines):
    """What an interactive bash makes of each line, when Tab is pressed at its end."""
    if not BASH_COMPLETION.exists():
        raise Skip("bash-completion is not installed")
    write("rc", f"""PATH='{BUILD}':$PATH; . {BASH_COMPLETION}; . '{ROOT}/server/completion.bash'
                    bind -x '"\\C-t": printf "%s\\n" "$READLINE_LINE" >>lines; READLINE_LINE='""")
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(["bash", "--rcfile", "rc", "-i"], stdin=terminal, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True,
                          env={**os.environ, "HOME": os.getcwd(), "INPUTRC": os.devnull}) as bash:
        os.write(keyboard, "".join(f"{line}\t\x14" for line in lines).encode() + b"exit\n")
        bash.wait(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    return pathlib.Path("lines").read_text().splitlines()


@test
def completion():
    """Tab completes commands, flags, choices, files, and the names in a cab"""
    write("card.cpy", (EXAMPLES / "card.cpy").read_bytes())
    write("my logs/a.slds", "")
    weir("create", "bank.cab", "--source=IMS1=my logs")
    weir("add", "bank.cab", "--engine=warehouse", "--dbd", EXAMPLES / "bank.dbd", "--to=out/")
    cases = [
        ("weir conv", "ert "),
        ("weir change-r", "eceiver "),
        ("weir help mark", "-saved "),
        ("weir --v", "ersion "),
        ("weir run --until", "-idle "),
        ("weir convert --form", "at="),
        ("weir convert --format=d", "ebezium "),
        ("weir convert --format a", "vro "),
        ("weir convert --copybook ca", "rd.cpy "),
        ("weir convert --copybook CARD=ca", "rd.cpy "),
        ("weir convert --copybook=CARD=ca", "rd.cpy "),
        ("weir convert --strict my", "\\ logs/"),
        ("weir convert --ccsid ca", ""),
        ("weir create x.cab --source=IMS2=my", "\\ logs/"),
        ("weir stop bank.cab --engine=", "warehouse "),
        ("weir stop bank.cab --source I", "MS1 "),
        ("weir convert --cab=bank.cab --engine w", "arehouse "),
        ("weir nonsense --st", ""),
    ]
    equal(completed(typed for typed, _ in cases), [typed + added for typed, added in cases])


main()
