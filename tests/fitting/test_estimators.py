import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fuzzydsl
from fuzzydsl import FuzzyClassifier, FuzzyRegressor


@parametrize_with_checks([FuzzyRegressor(), FuzzyClassifier()])
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


def test_column_name_validation_matches_sklearn():
    check_dataframe_column_names_consistency("FuzzyRegressor", FuzzyRegressor())


def test_pipeline_works_in_grid_search(plane):
    methods = [{"name": "anfis", "max_factors": 1}, {"name": "anfis", "max_factors": 2}]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), FuzzyRegressor()), {"fuzzyregressor__method": methods}, cv=2
    )
    assert search.fit(plane[["a", "b", "c"]], plane.y).best_params_["fuzzyregressor__method"] == methods[1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_saved_rules_match_estimator_predictions(plane, frame):
    fuel = ["gas", "oil", "oil", None] * 15
    X = frame({"a": plane.a.mask(plane.c < 0.1).to_numpy(), "b": plane.b.to_numpy(), "fuel": fuel})
    model = FuzzyRegressor(random_state=0).fit(X, (plane.y + 3 * (np.array(fuel) == "gas")).rename("heat"))
    assert (
        sorted(model.factors_) == [variable.name for variable in model.system_.inputs] == ["a", "b", "fuel"]
    )
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="missing"):
        saved = fuzzydsl.parse(str(model.system_)).evaluate(X)["heat"]
    assert_array_equal(model.predict(X), saved)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), saved)
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="none of its labels"):
        model.predict(frame({"a": [0.5], "b": [0.5], "fuel": ["peat"]}))


def test_validation_runs_only_on_request(plane):
    X = plane[["a", "b", "c"]]
    assert FuzzyRegressor().fit(X, plane.y).result_.targets["y"].validation is None
    model = FuzzyRegressor(folds=3, random_state=0).fit(X, plane.y)
    assert model.result_.targets["y"].validation.folds == 3
    assert_allclose(model.feature_importances_, [0.65, 0.35, 0], atol=0.1)


def test_unnamed_target_takes_name_from_hints(plane):
    model = FuzzyRegressor(rules="IF x0 IS high THEN yield IS high").fit(
        plane.to_numpy()[:, :3], plane.y.to_numpy()
    )
    assert model.result_.targets["yield"].hints[0].verdict.outcome == "supported"


@pytest.mark.parametrize("classes", [[False, True], [10, 9, -1], [2.0, 1.0], ["NA", "none", "a"], ["a", "A"]])
def test_classifier_predicts_original_classes(plane, classes):
    X, y = plane[["a", "b"]], np.array(classes)[(plane.a * len(classes)).astype(int)]
    model = FuzzyClassifier("anfis", random_state=0).fit(X, y)
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) > 0.9
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_regressor_rejects_labels(plane):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="use `FuzzyClassifier`"):
        FuzzyRegressor().fit(plane, ["on", "off"] * 30)
