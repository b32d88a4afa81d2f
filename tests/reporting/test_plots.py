import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.reporting.cross_sections import CrossSection
from fuzzydsl.reporting.plots.style import fit_text

ROW = {"service": 3, "food": 8}
LINEAR_RULES = """
INPUT x [0, 10] UNIT "m"
INPUT w [0, 4]
INPUT z [0, 1] DEFAULT 0.25
INPUT unread [0, 1]
OUTPUT y UNIT "kg"
ALWAYS y = 2 * x + w + 100 * z
"""
NARROW_UNCOVERED_RULES = """
INPUT x [0, 10]
  low = trapezoid(0, 0, 3, 4.12345)
  high = trapezoid(4.12346, 7, 10, 10)
INPUT w [0, 1]
OUTPUT y DEFAULT 7
IF x IS low THEN y = w
IF x IS high THEN y = 2
"""


def get_legend_texts(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_legend().get_texts()]


def test_terms_plot_has_one_labelled_panel_per_variable(tipper):
    service, _, tip = tipper.plot(at=ROW).axes
    assert [text.get_text() for text in tip.texts] == ["cheap", "average", "generous"]
    assert tip.get_xlabel() == "tip (%)"
    assert get_legend_texts(service) == ["at 3: good 0.60, poor 0.40"]
    x, degree = tip.lines[1].get_data()
    assert_allclose(np.nan_to_num(degree), np.maximum(0, 1 - abs(x - 15) / 5), atol=1e-4)


def test_unbounded_variable_is_plotted_over_transition_range():
    system = fuzzydsl.parse("INPUT x near = gaussian(500, 10) OUTPUT y IF x IS near THEN y = 1")
    low, high = system.plot().axes[0].get_xlim()
    assert 460 < low < 470
    assert 530 < high < 540


def test_many_overlapping_terms_are_drawn_in_lanes(find_text_collisions):
    terms = " ".join(f"rising_{i} = ramp({i}, 30)" for i in range(20))
    figure = fuzzydsl.parse(f"INPUT x [0, 30] {terms} OUTPUT y ALWAYS y = x").plot()
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == [
        f"rising_{i}" for i in range(20)
    ]
    assert not find_text_collisions(figure)


def test_fixed_inputs_use_specified_default_or_central_value():
    system = fuzzydsl.parse(LINEAR_RULES)
    for at, offset, caption in [({}, 27, "w = 2, z = 0.25"), ({"W": "1", "z": 0}, 1, "w = 1, z = 0")]:
        [ax] = system.plot("response", "x", at=at).axes
        x, y = ax.lines[0].get_data()
        assert_allclose(y, 2 * x + offset)
        assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")) == (
            "x (m)",
            "y (kg)",
            f"Held: {caption}",
        )


def test_heatmap_has_first_input_on_x_axis():
    [ax] = fuzzydsl.parse(LINEAR_RULES).plot("response", "w", "x").axes
    values = ax.collections[0].get_array()
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 4), (0, 10))
    assert_allclose([values[0, 0], values[0, -1], values[-1, 0]], [25, 29, 45])


def test_unspecified_inputs_vary():
    section = CrossSection(fuzzydsl.parse(LINEAR_RULES).structure, at={"x": 1})
    assert [variable.name for variable in section.inputs] == ["w", "z"]


def test_cross_section_points_are_evaluated_without_history():
    system = fuzzydsl.parse("""
        INPUT x [0, 1]
        LET boom [-1, 1] = lag(growth(x), 1)
        OUTPUT y AS change DEFAULT PREVIOUS 0
        ALWAYS y = 3 * boom + 10 * lag(x, 2)
    """)
    [ax] = system.plot("response", "boom", at={"lag(x, 2)": 0.2}).axes
    boom, change = ax.lines[0].get_data()
    assert_allclose(change, 3 * boom + 2)
    assert ax.get_ylabel() == "change of y"


@pytest.mark.parametrize("kind", ["coverage", "response"])
def test_narrow_uncovered_interval_is_marked(kind):
    system = fuzzydsl.parse(NARROW_UNCOVERED_RULES)
    [curve], [area] = system.plot(kind, "x").axes, system.plot(kind, "x", "w").axes
    [span] = curve.patches
    assert_allclose([span.get_x(), span.get_x() + span.get_width()], [4.12345, 4.12346], atol=1e-7)
    assert_allclose(area.patches[0].get_path().get_extents().intervalx, [4.12345, 4.12346], atol=1e-7)
    assert get_legend_texts(curve) == get_legend_texts(area) == ["no rule fires: the default is 7"]


def test_coverage_plot_shows_maximum_rule_strength(tipper):
    [ax] = tipper.plot("coverage", at={"food": 8}).axes
    x, max_strengths = ax.lines[0].get_data()
    assert_allclose(max_strengths, np.max([abs(x - 5) / 5, 1 - abs(x - 5) / 5, 0.8 + 0 * x], axis=0))
    assert get_legend_texts(ax) == ["a rule fires at every point shown"]


def test_answer_plot_marks_centroid_of_drawn_set(tipper):
    [ax] = tipper.plot("answer", at=tipper.explain(ROW)).axes
    # Triangles of base 10, cut at 0.4, 0.6 and 0.8, have the areas 5 (1 - (1 - level)^2).
    centroid = np.average([5, 15, 25], weights=[0.64, 0.84, 0.96])
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(centroid)
    x, degree = ax.collections[0].get_paths()[0].vertices.T
    assert np.trapezoid(x * degree, x) / np.trapezoid(degree, x) == pytest.approx(centroid, abs=1e-3)


def test_answer_plot_shows_proposals_or_default():
    system = fuzzydsl.parse(NARROW_UNCOVERED_RULES)
    [ax] = system.plot("answer", at={"x": 1, "w": 0.5}).axes
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 1]]
    [ax] = system.plot("answer", at={"x": 4.123455, "w": 0.5}).axes
    assert get_legend_texts(ax) == ["no rule fires: y = 7"]


@pytest.mark.parametrize("kind", ["terms", "response", "answer", "coverage"])
def test_long_names_are_neither_overlapping_nor_clipped(special_name_system, find_text_collisions, kind):
    row = dict(zip((variable.name for variable in special_name_system.inputs), (50, 3e6), strict=True))
    assert not find_text_collisions(special_name_system.plot(kind, at=row))


def test_fit_text_keeps_unit_and_escapes_dollars():
    assert fit_text("price of a barrel of oil ($)", 16) == r"price of…oil (\$)"
    assert fit_text("a\nb\0c", 16) == "a b c"


@pytest.mark.parametrize("kind", ["terms", "response", "answer", "coverage"])
def test_external_figure_and_rc_params_are_unchanged(tipper, kind):
    figure, settings = Figure(figsize=(5, 4)), matplotlib.rcParams.copy()
    ax = figure.add_subplot()
    bounds = ax.get_position().bounds
    assert tipper.plot(kind, "tip", at=ROW, ax=ax) is figure
    assert ax.has_data()
    assert (figure.axes, ax.get_position().bounds, figure.get_figheight()) == ([ax], bounds, 4)
    ax.clear()
    assert not ax.child_axes
    assert matplotlib.rcParams.copy() == settings


def test_pyplot_is_never_imported(examples_directory):
    script = (
        f"import sys, fuzzydsl; system = fuzzydsl.load({str(examples_directory / 'tipper.fuzzy')!r});"
        "assert system.plot('terms', 'tip')._repr_png_()[1:4] == b'PNG';"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("arguments", "options", "code"),
    [
        (["respons"], {}, "unknown-plot"),
        (["terms", "servce"], {}, "unknown-variable"),
        (["terms"], {"ax": Figure().add_subplot()}, "too-many-panels"),
        (["response"], {"at": {"tip": 3}}, "not-an-input"),
        (["surface", "food"], {}, "nothing-to-plot"),
        (["surface"], {"ax": Figure().add_subplot()}, "wrong-axes"),
        (["answer", "food"], {"at": ROW}, "nothing-to-plot"),
    ],
)
def test_invalid_plot_arguments_raise_error(tipper, arguments, options, code):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=code):
        tipper.plot(*arguments, **options)


def test_missing_glyphs_are_kept_in_svg_and_warn_for_png(tmp_path):
    figure = fuzzydsl.parse("INPUT 温度 [0, 1] TERMS a, b OUTPUT y ALWAYS y = 1").plot()
    figure.save(tmp_path / "terms.svg")
    assert "温度" in (tmp_path / "terms.svg").read_text(encoding="utf-8")
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="as SVG"):
        figure.save(tmp_path / "terms.png")


@pytest.mark.parametrize(
    ("file_name", "signature", "arguments"),
    [
        ("a.svg", b"<?xml", ["food"]),
        ("a.PNG", b"\x89PNG", ["--kind", "answer", "service=3", "food=8"]),
        ("a.pdf", b"%PDF", ["--kind", "surface"]),
    ],
)
def test_plot_command_infers_format_from_suffix(
    run_cli, examples_directory, tmp_path, file_name, signature, arguments
):
    assert run_cli("plot", examples_directory / "tipper.fuzzy", "-o", file_name, *arguments) == (0, "", "")
    assert (tmp_path / file_name).read_bytes().startswith(signature)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.fuzzy"], "end the name with .png"),
        (["-o", "a.png", "--kind", "response", "sex=mael"], "did you mean `male`?"),
        (["-o", "a.png", "--kind", "response", "sex", "bill_depth_mm", "flipper_length_mm"], "one or two"),
        (["-o", "a.png", "--kind", "answer", "sex=male"], "no value is given for `flipper_length_mm`"),
    ],
)
def test_plot_command_reports_errors_and_writes_no_file(
    run_cli, examples_directory, tmp_path, arguments, message
):
    exit_code, _, stderr = run_cli("plot", examples_directory / "penguins.fuzzy", *arguments)
    assert exit_code == 1
    assert message in stderr
    assert not list(tmp_path.iterdir())


def test_plot_command_evaluates_table_row_with_history(run_cli, tmp_path):
    (tmp_path / "lag.fuzzy").write_text("INPUT x OUTPUT y ALWAYS y = x + lag(x, 1)")
    (tmp_path / "rows.csv").write_text("x\n1\n20\n300\n")
    arguments = ["--kind", "answer", "--table", "rows.csv", "--row", 3]
    assert run_cli("plot", "lag.fuzzy", "-o", "a.svg", *arguments).code == 0
    assert "y = 21" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_find_text_collisions_detects_overlap_and_clipping(find_text_collisions):
    figure = Figure()
    for x, text in [(0.5, "one"), (0.51, "other"), (0.99, "beyond")]:
        figure.text(x, 0.5, text)
    assert find_text_collisions(figure) == ["beyond", ("one", "other")]
