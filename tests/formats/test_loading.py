"""Behaviour common to all formats: suffix detection, encodings, comments, plugins and `convert`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

FORMATS = ["fis", "fcl", "fll"]
ROWS = [(10, 1), (50, 5), (90, 9), (-5, 12)]


def compute_kiln_output(heat, draught):
    """Return the sample system's output for `heat` and `draught`, by dense sampling."""
    low, high = np.interp(heat, [-10, 0, 20, 80], [0, 1, 1, 0]), 1 / (1 + np.exp(-0.1 * (heat - 60)))
    weak, strong = np.exp(-(draught**2) / 18), 1 / (1 + ((draught - 10) / 4) ** 4)
    y = np.linspace(0, 90, 90_001)
    shut = np.minimum(0.5 * (high + strong - high * strong), np.interp(y, [0, 10, 50], [0, 1, 0]))
    opened = np.minimum(max(low * (1 - strong), weak), np.interp(y, [30, 80, 90], [0, 1, 0]))
    return np.average(y, weights=np.maximum(shut, opened))


@pytest.mark.parametrize("format", FORMATS)
def test_sample_matches_reference_in_every_format(format, sample_texts, evaluate_rows, tmp_path):
    (path := tmp_path / f"kiln.{format.upper()}").write_text(sample_texts[format], "utf-8")
    assert_allclose(
        evaluate_rows(fuzzydsl.load(path), ROWS)[:, 0], [compute_kiln_output(*row) for row in ROWS], rtol=1e-6
    )


@pytest.mark.parametrize("format", FORMATS)
def test_import_round_trips_with_comments(format, sample_texts):
    system = fuzzydsl.parse(sample_texts[format], format=format)
    assert fuzzydsl.parse(str(system)) == system
    assert str(system).startswith("# The damper of a kiln, température in °C.\nSYSTEM kiln\n")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r"), ("cp1251", "\r\n")]
)
@pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")
def test_encoding_and_line_ending_do_not_affect_import(format, encoding, ending, sample_texts, tmp_path):
    name = "заслонка" if encoding == "cp1251" else "ouverture_désirée"
    text = sample_texts[format].replace("température", "heat").replace("damper", name)
    (path := tmp_path / f"kiln.{format}").write_bytes(text.replace("\n", ending).encode(encoding))
    assert fuzzydsl.load(path) == fuzzydsl.parse(text, format=format)


@pytest.mark.parametrize(("format", "line"), [("fis", 38), ("fcl", 36), ("fll", 27)])
def test_imported_rules_keep_source_lines(format, line, sample_texts):
    assert fuzzydsl.parse(sample_texts[format], format=format).rules[1].span.line == line


def test_plugin_registers_format(tmp_path):
    class UpperCaseFormat:
        def write(self, structure, report):
            return " ".join(structure.variables).upper()

    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_formats(self):
            return {"upper": UpperCaseFormat}

    registry = fuzzydsl.Registry([Plugin()])
    fuzzydsl.parse("INPUT x OUTPUT y ALWAYS y = x", registry=registry).save(tmp_path / "a.upper")
    assert (tmp_path / "a.upper").read_text() == "X Y"
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="cannot read the format `upper`"):
        fuzzydsl.load(tmp_path / "a.upper", registry=registry)


def test_native_parse_imports_no_reader_module():
    module = "fuzzydsl_builtin.formats.reading"
    code = f"import sys, fuzzydsl; fuzzydsl.parse('OUTPUT y'); print({module!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


class TestCommands:
    @pytest.fixture(autouse=True)
    def _write_samples(self, sample_texts, tmp_path):
        for format, text in sample_texts.items():
            (tmp_path / f"kiln.{format}").write_text(text, "utf-8")

    def test_convert_reports_differences_from_matlab(self, run_cli, tmp_path):
        code, out, err = run_cli("convert", "kiln.fis", "kiln.fuzzy")
        assert (code, out) == (0, "")
        assert "mid-range" in err
        assert "101 points" in err
        assert fuzzydsl.load(tmp_path / "kiln.fuzzy") == fuzzydsl.load(tmp_path / "kiln.fis")

    def test_convert_prints_a_dialect(self, run_cli):
        code, out, _ = run_cli("convert", "kiln.fis", "-", "--to", "octave", "--json")
        assert (code, json.loads(out)["format"]) == (0, "octave")
        assert "MF2='high':'sigmf',[0.1 60]\n" in json.loads(out)["text"]

    def test_convert_applies_settings(self, run_cli):
        assert (
            "Bisector"
            in run_cli(
                "convert", "kiln.fcl", "-", "--to", "fll", "--set", "operators.defuzzifier=bisector"
            ).out
        )

    @pytest.mark.parametrize("arguments", [["kiln.txt"], ["kiln.fis", "--to", "matlab"]])
    def test_unknown_format_is_a_usage_error(self, run_cli, arguments):
        code, _, err = run_cli("convert", "kiln.fll", *arguments)
        assert code == 2
        assert "`fll`" in err

    def test_failed_export_leaves_target_unchanged(self, run_cli, sample_texts, tmp_path):
        (tmp_path / "spiky.fll").write_text(sample_texts["fll"].replace("Gaussian", "Spike"), "utf-8")
        code, _, err = run_cli("convert", "spiky.fll", "kiln.fis")
        assert code == 1
        assert "FIS cannot express the shape `spike`\n  --> spiky.fll:11:9" in err
        assert (tmp_path / "kiln.fis").read_text("utf-8") == sample_texts["fis"]

    @pytest.mark.parametrize("format", FORMATS)
    def test_eval_explain_and_check_accept_foreign_formats(self, run_cli, format):
        _, out, _ = run_cli("eval", f"kiln.{format}", "heat=50", "draught=5", "--json")
        assert json.loads(out)["damper"] == pytest.approx(compute_kiln_output(50, 5))
        assert "damper IS shut" in run_cli("explain", f"kiln.{format}", "heat=50", "draught=5").out
        assert run_cli("check", f"kiln.{format}").code == 0

    def test_fmt_rejects_foreign_format(self, run_cli):
        code, _, err = run_cli("fmt", "kiln.fll")
        assert code == 1
        assert "fuzzydsl convert" in err
