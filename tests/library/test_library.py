from datetime import UTC, datetime

import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError


def test_adding_existing_name_creates_version_and_keeps_earlier_ones(library, make_linear_model):
    assert [library.add(name, make_linear_model(i)).reference for i, name in enumerate(["gdp", " GDP"])] == [
        "gdp@1",
        "gdp@2",
    ]
    assert library.load("gdp@1") == make_linear_model(0)
    assert library.load("Gdp") == make_linear_model(1)
    assert library.text("gdp").startswith("# Kept.")
    assert [model.reference for model in library.models()] == ["gdp@2"]
    assert [model.version for model in library.models("gdp")] == [1, 2]


def test_metadata_has_timestamp_factors_and_error(library):
    text = "ABOUT validation_error = 0.5 INPUT x INPUT unread OUTPUT y ALWAYS y = x + lag(y, 1)"
    model = library.add("m", fuzzydsl.parse(text), note="first")
    assert (model.factors, model.outputs, model.error, model.note) == (("x", "y"), ("y",), 0.5, "first")
    assert abs((datetime.now(UTC) - model.saved).total_seconds()) < 600


def test_removed_version_number_is_not_reused(library, make_linear_model):
    library.add("m", make_linear_model(1))
    library.remove(library.add("m", make_linear_model(2)).reference)
    assert library.load("m") == make_linear_model(1)
    assert library.add("m", make_linear_model(3)).version == 3


def test_removing_multiple_records_requires_force(library, make_linear_model, drift_forecast):
    library.add("m", make_linear_model(1))
    library.keep("m", drift_forecast)
    for reference in ("m", "m@2"):
        with pytest.raises(FuzzyDSLError, match="and 1 forecast"):
            library.remove(reference)
    assert len(library.remove("m", force=True)) == 2
    assert library.models() == library.forecasts() == []


def test_forecasts_reference_their_model_version(library, make_linear_model, drift_forecast):
    first = library.keep("m", drift_forecast)
    library.add("m", make_linear_model(1))
    second = library.keep("m", drift_forecast, note="again")
    assert first.model == second.model == "m@1"
    assert [step[:2] for step in library.forecast(first.number).steps] == [("2007", 16), ("2008", 18)]
    assert library.forecasts("m@2") == []
    library.remove_forecast(first.number)
    assert library.forecasts("m") == [second]


def test_reading_does_not_create_file(library):
    assert library.models() == []
    for call in (library.load, library.remove):
        with pytest.raises(FuzzyDSLError, match="no model `m`"):
            call("m")
    assert not library.path.exists()


@pytest.mark.parametrize(
    ("reference", "message_pattern"),
    [("gpd", "did you mean `gdp`"), ("gdp@7", "no version `7`"), ("gdp@", "no version")],
)
def test_unknown_reference_gets_suggestion(library, make_linear_model, reference, message_pattern):
    library.add("gdp", make_linear_model(1))
    with pytest.raises(FuzzyDSLError, match=message_pattern):
        library.load(reference)


@pytest.mark.parametrize("name", ["", "a@1", "a/b", "m.fuzzy", "-o", "two\nlines", "x" * 101])
def test_invalid_model_name_is_rejected(library, make_linear_model, name):
    with pytest.raises(FuzzyDSLError, match="cannot be the name"):
        library.add(name, make_linear_model(1))


def test_names_notes_and_paths_are_not_interpreted_as_sql_or_uri(tmp_path, make_linear_model):
    library, name = fuzzydsl.Library(tmp_path / "a?b#c%41.db"), "ВВП'); DROP TABLE models; --"
    library.add(name, make_linear_model(1), note=name)
    assert [(model.name, model.note) for model in library.models()] == [(name, name)]
    assert [path.name for path in tmp_path.iterdir()] == ["a?b#c%41.db"]
