"""The HTML report of a rule file, and a system's notebook card."""

import itertools

import pytest

import fuzzydsl


@pytest.fixture(scope="module")
def special_name_report(special_name_system, parse_report):
    return parse_report(fuzzydsl.report(special_name_system))


def test_names_are_escaped_in_html_and_svg(special_name_report):
    assert not special_name_report.tags & {"script", "iframe", "object"}
    for text in ("<script>alert(1)</script>", "Котёл & <b>$x$</b>", "# <script>in a comment</script>"):
        assert text in special_name_report.text
    labels = special_name_report.image_texts["The terms of price $a$ <img src=x>"]
    assert {"price $a$ <img src=x> ($)", "</pre><script>"} <= set(labels)


def test_report_loads_no_external_resources(special_name_report):
    assert all(url.startswith(("data:", "#")) for url in special_name_report.urls)
    assert "url(" not in special_name_report.text
    assert "@import" not in special_name_report.text


def test_report_includes_diagnostics_coverage_plot_and_source(special_name_system, special_name_report):
    first = fuzzydsl.check(special_name_system)[0]
    assert first.code == "uncovered"
    assert first.message.replace("`", "") in special_name_report.text
    assert any(
        "no rule fires" in texts for name, texts in special_name_report.image_texts.items() if "Where" in name
    )
    assert str(special_name_system) in special_name_report.text


def test_two_input_rules_are_tabulated_as_matrix(parse_report):
    system = fuzzydsl.parse("""
        INPUT a ONE OF p, q
        INPUT b ONE OF r, s, t
        OUTPUT y
        IF a IS p AND b IS r THEN y = 1
        IF b IS s AND a IS p THEN y = 2
        IF a IS q AND b IS r THEN y = 3 WITH 0.5
        IF a IS q AND b IS t THEN y = 4
    """)
    page = parse_report(system._repr_html_())
    assert [page.find_row(""), page.find_row("p"), page.find_row("q")] == [
        ["", "r", "s", "t"],
        ["p", "1", "2", "–"],
        ["q", "3 | with 0.5", "–", "4"],
    ]


def test_notebook_card_is_truncated_fragment_with_scoped_styles(parse_report):
    labels = [f"c{i}" for i in range(10)]
    rules = [f"IF a IS {a} AND b IS NOT {b} THEN y = 1" for a, b in itertools.product(labels, repeat=2)]
    declarations = [f"INPUT {name} ONE OF {', '.join(labels)}" for name in "ab"]
    html = fuzzydsl.parse("\n".join([*declarations, "OUTPUT y", *rules]))._repr_html_()
    card = parse_report(html)
    assert "These are the first 15 of 100 rules." in card.text
    assert not card.tags & {"html", "body"}
    styles = html[html.index("<style>") : html.index("</style>")]
    assert all(line.lstrip().startswith((".fuzzydsl", "@")) for line in styles.splitlines() if "{" in line)


def test_report_command_checks_table_and_omits_directory(run_cli, tmp_path, parse_report):
    (tmp_path / "flat.fuzzy").write_text("INPUT x [0, 1] on = ramp(0.5, 1) OUTPUT y IF x IS on THEN y = 1")
    (tmp_path / "rows.csv").write_text("x\n0.9\n0.2\n")
    assert run_cli("report", tmp_path / "flat.fuzzy", tmp_path / "rows.csv", "-o", "page.html") == (0, "", "")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<title>flat.fuzzy</title>" in html
    assert "row 3" in parse_report(html).text
    assert tmp_path.name not in html


def test_report_on_stdout_is_deterministic(run_cli, tmp_path):
    (tmp_path / "line.fuzzy").write_text("INPUT x [0, 1] OUTPUT y ALWAYS y = x")
    first, second = run_cli("report", "line.fuzzy"), run_cli("report", "line.fuzzy")
    assert first.out.startswith("<!DOCTYPE html>")
    assert first == second


@pytest.mark.parametrize("text", ["OUTPUT y", "OUTPUT y ALWAYS y = 1", "INPUT x OUTPUT y ALWAYS y = log(x)"])
def test_system_without_plots_has_report(parse_report, text):
    page = parse_report(fuzzydsl.report(fuzzydsl.parse(text)))
    assert page.find_row("y")[1] == "output"
    assert not page.image_texts


def test_unsupported_subject_raises_type_error():
    with pytest.raises(TypeError, match="no report on a str"):
        fuzzydsl.report("tipper.fuzzy")
