"""The manual's examples run, and its generated pages are current."""

import re
import runpy
import shlex
import subprocess
import sys

import pytest

from support import ROOT
from support.commanding import onetui

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language):
    text = PAGES[page].read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    monkeypatch.chdir(tmp_path)


def shape_of(line):
    """Without what differs between machines: timings, and floats' last digits."""
    return " ".join(re.sub(r"[\d.]+ ?[µm]?s\b|[\d.]+%|-?\d*\.\d+(e[-+]\d+)?", "#", line).split())


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, scratch):
    # In a process of their own, since some declare ops and keys.
    code = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-"], input=code, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_the_page_shows(page, scratch):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = example.replace("\\\n", "").splitlines()
        program, *arguments = shlex.split(command, comments=True)
        assert program == "onetui"
        status, out, err = onetui(*arguments)
        assert status != 2 or err.strip() in shown, f"{command}: {err}"
        printed = "\n".join(map(shape_of, (out + err).splitlines()))
        for piece in (piece for line in shown for piece in line.split("…")):
            assert shape_of(piece) in printed, command


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", PAGES[page].read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")
    assert [page for page in PAGES if page != "README.md" and f"docs/{page}" not in readme] == []


def test_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text("utf-8") != text]
    assert not stale, "run ./dev python scripts/generate_reference.py"
