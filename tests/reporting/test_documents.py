"""One `Document` per result: its text and HTML renderings, and the results that `report` accepts."""

import json
import subprocess
import sys

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.library.comparison import compare_models
from fuzzydsl.reporting.blocks import (
    ChangeListBlock,
    DeferredSections,
    DocumentSection,
    TableBlock,
    TableCell,
    TextBlock,
    make_lead,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.serialisation import to_json_value

RULES = """
INPUT x [0, 10] TERMS low, high
OUTPUT y small = singleton(0) large = singleton(10)
IF x IS low THEN y IS small
IF x IS high THEN y IS large
"""
COMMAND_SCRIPT = """
import sys
from fuzzydsl.cli.main import run_cli

for command in sys.argv[1:]:
    assert run_cli([*command.split(), "--jobs", "1"]) == 0, command
print("loaded:", *sorted({"matplotlib", "jinja2"} & sys.modules.keys()))
"""


@pytest.fixture
def input_files(tmp_path):
    (tmp_path / "line.fuzzy").write_text(RULES)
    rows = [f"{1990 + index},{index % 11},{index % 11 + 3}" for index in range(30)]
    (tmp_path / "rows.csv").write_text("\n".join(["year,x,y", *rows]))


def test_deferred_sections_are_computed_once_and_never_for_text(parse_report):
    calls = []

    def compute_sections():
        calls.append(None)
        return [DocumentSection("Extra", [TextBlock("expensive")])]

    document = Document(
        "Title", [DocumentSection("Summary", [TextBlock("cheap")]), DeferredSections(compute_sections)]
    )
    assert (document.render_text(), len(calls)) == ("cheap", 0)
    computed = document.compute_details()
    assert "expensive" in parse_report(computed).text
    assert ([section.title for section in computed.sections], len(calls)) == (["Summary", "Extra"], 1)


def test_html_merges_and_orders_sections_and_text_preserves_order():
    first, second, third = TextBlock("first"), TextBlock("second"), TextBlock("third", is_continuation=True)
    sections = [
        DocumentSection("A", [first]),
        make_lead("lead"),
        DocumentSection("B", [second]),
        DocumentSection("A", [third]),
    ]
    document = Document("Title", sections, section_order=["Absent", "B"])
    assert document.render_text() == "first\n\nlead\n\nsecond\nthird"
    assert (document.lead, document.sections) == (
        "lead",
        [DocumentSection("B", [second]), DocumentSection("A", [first, third])],
    )


def test_each_format_applies_its_own_table_limits(parse_report):
    rows = [("<a>", TableCell(0.5, bar_fraction=0.5), "x"), ("bb", None, "y"), ("c", 12345.6, "z")]
    limits = {"text_row_limit": 2, "html_row_limit": 1, "html_row_order": [2, 1, 0], "detail_column_count": 1}
    document = Document(
        "Title", [DocumentSection("Table", [TableBlock(["name", "value", "extra"], rows, **limits)])]
    )
    assert document.render_text() == "name  value\n<a>     0.5\nbb        -\n... and 1 more"
    assert parse_report(document).rows == [["name", "value", "extra"], ["c", "12,346", "z"]]
    assert "first 1 of 3 rows" in parse_report(document).text


def test_changes_render_as_truncated_text_and_html_table(parse_report):
    document = Document(
        "Title", [DocumentSection("Changes", [ChangeListBlock([(f"t{i}", "1", "2") for i in range(13)])])]
    )
    assert document.render_text().endswith("t11: 1 -> 2\n... and 1 smaller change")
    assert parse_report(document).find_row("t12") == ["t12", "1", "2"]


@pytest.mark.usefixtures("input_files")
def test_text_output_loads_neither_matplotlib_nor_jinja(tmp_path):
    commands = [
        "check line.fuzzy",
        "tune line.fuzzy rows.csv -o out.fuzzy --set optimiser.generations=2",
        "adapt line.fuzzy rows.csv -o out.fuzzy",
        "fit rows.csv --target y --folds 0",
        "forecast rows.csv --target y --time year",
        "impute rows.csv --simulate",
        "models compare line.fuzzy out.fuzzy",
    ]
    process = subprocess.run(
        [sys.executable, "-c", COMMAND_SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.stdout.splitlines()[-1:] == ["loaded:"], process.stderr


@pytest.mark.usefixtures("input_files")
def test_adapt_report_matches_its_json(run_cli, tmp_path, parse_report):
    exit_code, stdout, _ = run_cli(
        "adapt", "line.fuzzy", "rows.csv", "-o", "a.fuzzy", "--json", "--report", "a.html"
    )
    result, page = json.loads(stdout), parse_report((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert exit_code == 0
    errors = [float(cell) for cell in page.find_row("y")[2:4]]
    assert errors == pytest.approx([result["before"]["y"], result["after"]["y"]], rel=1e-3)
    change = next(change for change in result["changes"] if change["kind"] == "term")
    assert page.find_row(change["what"])[1:] == [change["before"], change["after"]]


def test_report_accepts_diagnostics_comparisons_and_library_records(tmp_path, parse_report):
    system, changed = fuzzydsl.parse(RULES), fuzzydsl.parse(f"INPUT spare {RULES}")
    assert "spare" in parse_report(fuzzydsl.report(fuzzydsl.check(changed))).text
    assert "no problems found" in fuzzydsl.report([]).lead
    assert "+INPUT spare" in parse_report(fuzzydsl.report(compare_models(system, changed, ("a", "b")))).text
    library = fuzzydsl.Library(tmp_path / "models.sqlite")
    library.add("line", system, note="<script>")
    assert parse_report(fuzzydsl.report(library.models())).find_row("line@1")[2:6] == [
        "y",
        "x",
        "<script>",
        "2",
    ]


def test_non_finite_numbers_become_json_null():
    value = {1: np.array([1.5, np.nan]), "b": (np.float32("inf"), np.int64(2), np.True_)}
    assert json.dumps(to_json_value(value), allow_nan=False) == '{"1": [1.5, null], "b": [null, 2, true]}'
