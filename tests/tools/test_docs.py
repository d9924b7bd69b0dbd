"""Runs the fenced blocks of each page of the manual, in order, in one folder.

    sh            is run, with only a few steps of training unless it names some
    sh long       is not
    c             is a whole file: compiled, and run if it has a main
    c body        is the statements of a main, which has an `ad_error error`
    LANGUAGE FILE is saved under that name, for a later block
    python        is run by the tests of the Python package
    text          is not code
"""
import re
import sys
from pathlib import Path

import pytest
from harness import COMPILE, ROOT, needs_cairo, shell

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ["math", "stdio", "stdlib", "tapeflow/flows"]
)
COMMANDS = f"""
cc() {{ command {COMPILE} "$@"; }}
python3() {{ {sys.executable} "$@"; }}
tapeflow-train() {{
    [[ $* == *--steps* ]] || set -- "$@" --steps 20
    command tapeflow-train "$@"
}}
"""


def run_c(code):
    Path("snippet.c").write_text(HEADERS + code)
    flags = "-Wno-unused snippet.c $(pkg-config --cflags --libs tapeflow)"
    has_main = re.search(r"\bint main\(", code)
    shell(
        f"{COMPILE} -fopenmp {flags} -o snippet"
        + (" && ./snippet" if has_main else " -shared -fPIC")
    )


def run_block(kind, code):
    if kind == "sh":
        shell(COMMANDS + code)
    elif kind == "c":
        run_c(code)
    elif kind == "c body":
        run_c(f"int main(void)\n{{\nad_error error;\n{{\n{code}}}\n}}\n")
    elif "." in kind:
        Path(kind.split()[1]).write_text(code)
    else:
        assert kind in ["sh long", "python", "text"], f"a block of the unknown kind '{kind}'"


@needs_cairo
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    Path("examples").symlink_to(ROOT / "examples")
    text = page.read_text()
    for kind, code in re.findall(r"^```([^\n]*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        run_block(kind, code)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), f"a link to {name}, which is not there"
        assert not anchor or anchor in anchors(target), f"{name} has no heading {anchor}"
