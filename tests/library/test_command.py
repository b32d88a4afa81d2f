import json
from pathlib import Path

import pytest

import fuzzydsl


@pytest.fixture
def saved_versions(run_cli, make_linear_model):
    for slope in (2, 3):
        make_linear_model(slope).save("line.fuzzy")
        assert run_cli("models", "add", "line", "line.fuzzy").code == 0
    Path("rows.csv").write_text("x,y\n1,2\n-1,-2\n5,\n")


@pytest.mark.usefixtures("saved_versions")
class TestWithTwoVersions:
    def test_command_accepts_library_reference(self, run_cli):
        assert run_cli("eval", "line", "x=2").out == "y = 6\n"
        assert run_cli("eval", "line@1", "x=2").out == "y = 4\n"
        assert "did you mean `line`" in run_cli("eval", "lime", "x=2").err
        assert "no such file" in run_cli("eval", "lime.fuzzy", "x=2").err

    def test_file_takes_precedence_over_model_name(self, run_cli, make_linear_model):
        make_linear_model(10).save("line")
        assert run_cli("eval", "line", "x=2").out == "y = 20\n"

    def test_list_show_and_export(self, run_cli, make_linear_model):
        assert run_cli("models", "list").out.splitlines()[1].split()[0] == "line@2"
        assert [m["version"] for m in json.loads(run_cli("models", "list", "line", "--json").out)] == [1, 2]
        assert run_cli("models", "show", "line@1").out.endswith(str(make_linear_model(2)))
        run_cli("models", "export", "line@1", "-o", "old.fuzzy")
        assert fuzzydsl.load("old.fuzzy") == make_linear_model(2)

    def test_compare_reports_errors_and_diff(self, run_cli):
        comparison = json.loads(
            run_cli("models", "compare", "line@1", "line", "--table", "rows.csv", "--json").out
        )
        assert comparison["measured"] == [{"output": "y", "rows": 2, "errors": [0, 1]}]
        assert "-ALWAYS y = 2 * x\n+ALWAYS y = 3 * x" in run_cli("models", "compare", "line@1", "line").out

    def test_add_can_measure_the_error(self, run_cli):
        assert (
            json.loads(run_cli("models", "add", "m", "line", "--table", "rows.csv", "--json").out)["error"]
            == 1
        )

    def test_removing_all_versions_requires_force(self, run_cli):
        assert run_cli("models", "remove", "line").code == 1
        assert run_cli("models", "remove").code == 2
        assert run_cli("models", "remove", "line", "--force").out == "Removed line@1, line@2.\n"

    def test_export_cannot_overwrite_library(self, run_cli):
        assert run_cli("models", "export", "line", "-o", fuzzydsl.Library().path).code == 2
        assert run_cli("eval", "line", "x=2").code == 0


def test_saved_forecasts_are_listed_shown_and_exported(run_cli, drift_forecast):
    fuzzydsl.Library().keep("sales", drift_forecast)
    assert run_cli("models", "forecasts", "sales").out.splitlines()[1].split()[:2] == ["1", "sales@1"]
    assert "2008    18" in run_cli("models", "show", "--forecast", 1).out
    assert run_cli("models", "export", "--forecast", 1).out.splitlines()[:2] == [
        "period,y,y_lower,y_upper",
        "2007,16,16,16",
    ]
    assert "no forecast" in run_cli("models", "show", "--forecast", 10**30).err


def test_library_path_precedence_is_option_setting_environment(run_cli, make_linear_model, monkeypatch):
    make_linear_model(1).save("line.fuzzy")
    monkeypatch.setenv("FUZZYDSL_LIBRARY", "a.db")
    for options, file in [
        ((), "a.db"),
        (("--set", "library=b.db"), "b.db"),
        (("--set", "library=b.db", "--library", "c.db"), "c.db"),
    ]:
        assert run_cli("models", "add", "m", "line.fuzzy", *options).out == f"Saved m@1 in {file}.\n"
