"""Every example in the manual runs, page by page, in a directory that contains a copy of `examples`.

A block with a `title` is saved under that name. In a `console` block, `...` stands for any output.
"""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import fuzzydsl
from fuzzydsl.config import configure

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK_PATTERN = re.compile(
    r'^```(\w+)(?: title="([^"]+)")?( append)?\n(.*?)^```', re.MULTILINE | re.DOTALL
)


def output_matches(expected, actual):
    """Compare `actual` with `expected`, ignoring whitespace: column widths depend on the values."""
    expected = re.sub(r"(?:\.\.\.\s*)+", "...", expected)
    return doctest.OutputChecker().check_output(
        expected, actual, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )


def run_console(run_cli, text):
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *arguments = shlex.split(command.replace("\\\n", " "), comments=True)
        assert program == "fuzzydsl"
        code, out, err = run_cli(*arguments)
        assert code == ("error[" in expected), f"{command}\n{out}{err}"
        matches = (output_matches(expected, actual) for actual in (out, err, err + out))
        assert not expected or any(matches), f"{command}\n{out}{err}"


def run_python(text, scope, path):
    exec(compile(text, str(path), "exec"), scope)
    for name in re.findall(r"^def (test_\w+)", text, re.MULTILINE):
        scope[name]()


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, run_cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("FUZZYDSL_LIBRARY", raising=False)
    scope = {"__name__": "__main__"}
    for language, title, append, text in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
        if title:
            with open(title, "a" if append else "w", encoding="utf-8") as file:
                file.write(text)
        if language == "console":
            run_console(run_cli, text)
        elif language == "python":
            run_python(text, scope, page)
        elif language == "fuzzy" and not title:
            fuzzydsl.parse(text)
        elif language == "yaml" and not title:
            Path("untitled.yaml").write_text(text, encoding="utf-8")
            configure("untitled.yaml")
        else:
            assert title or "fuzzydsl " not in text or language == "sh", f"a command that is not run:\n{text}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")
    ] == []


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generate_pages"]():
        if path.suffix == ".md":  # The schema's layout depends on the pydantic version.
            assert path.read_text(encoding="utf-8") == text, "run python docs/generate.py"
        else:
            schema_strings = [
                set(re.findall(r'"(?:const|description)": "(.*)"', schema_text))
                for schema_text in (path.read_text(encoding="utf-8"), text)
            ]
            assert schema_strings[0] == schema_strings[1], "run python docs/generate.py"
