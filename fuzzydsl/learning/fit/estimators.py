"""`fit` as scikit-learn estimators."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import normalize
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fuzzydsl import defaults
from fuzzydsl.arrays import Array, unmask_array
from fuzzydsl.config import configure
from fuzzydsl.diagnostics import FuzzyDSLWarning, make_error
from fuzzydsl.engine import Evaluator, LabelProbability, compile_queries
from fuzzydsl.evaluation import DataEvaluator
from fuzzydsl.learning.data.roles import ColumnRole, infer_column_roles
from fuzzydsl.learning.fit.fit import fit
from fuzzydsl.learning.fit.hints import HintSource, read_hints
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.names import make_unique_name
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.tables import Table, as_table
from fuzzydsl.tables.column import Column


class _FuzzyEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        method: str | Mapping[str, Any] = defaults.FIT_METHOD,
        *,
        rules: HintSource = None,
        folds: int = 0,
        data: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.method = method
        self.rules = rules
        self.folds = folds
        self.data = data
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.registry = registry

    def fit(self, X: Any, y: Any) -> Self:
        """Learn rules that predict `y` from `X`, and return the estimator.

        `X` is (row_count, column_count), and may contain labels and missing values. `y` is (row_count,) or
        (row_count, target_count).
        """
        if y is None:
            message = f"{type(self).__name__} requires y to be passed, but the target y is None"
            raise make_error("no-target", message, help="call `fit(X, y)`")
        table, hints = self._make_table(X, reset=True), read_hints(self.rules)
        y = unmask_array(y)
        cells = check_array(y, dtype=None, ensure_2d=False, ensure_all_finite=False, input_name="y")
        check_consistent_length(table.row_numbers, cells)
        self._is_flat = cells.ndim == 1
        cells = cells.reshape(len(cells), -1)
        names = _choose_target_names(y, cells.shape[1], table, hints)
        targets = self._encode_targets(
            as_table(dict(zip(names, _split_target_columns(y, cells), strict=True))), cells
        )
        settings = {
            "method": self.method,
            "seed": _make_seed(self.random_state),
            "jobs": effective_n_jobs(self.n_jobs),
        }
        fit_settings = {"folds": self.folds, "classify": isinstance(self, ClassifierMixin)}
        config = configure({**settings, "fit": fit_settings, "data": dict(self.data or {})}, self.registry)
        table = replace(table, columns_by_name={**table.columns_by_name, **targets})
        if isinstance(self, RegressorMixin):  # A target that is named like a code is still numeric.
            roles = infer_column_roles(table, names, config.data, numeric_priors=names)
            code_targets = [name for name in names if roles[name] in (ColumnRole.CODE, ColumnRole.DATE)]
            config = config.copy_with({"data.quantities": [*config.data.quantities, *code_targets]})
        self.result_ = fit(table, names, config, rules=hints)
        self.system_, self.factors_ = self.result_.system, self.result_.factors
        diagnostics = self.result_.notices
        if messages := [
            diagnostic.message
            for diagnostic in diagnostics
            if diagnostic.severity == "warning" or diagnostic.code == "left-out"
        ]:
            warnings.warn("\n".join(messages), FuzzyDSLWarning, stacklevel=2)
        return self

    @property
    def feature_importances_(self) -> Array:
        """The (column_count,) relative importances of the columns, averaged over the targets."""
        check_is_fitted(self)
        targets = self.result_.targets.values()
        importances: Array = np.mean(
            [[t.factors.get(name, 0.0) for name in self._column_names] for t in targets], axis=0
        )
        return importances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _encode_targets(self, targets: Table, cells: NDArray[Any]) -> Mapping[str, Column]:
        """Return the target columns, given `y` as the table `targets` and as the 2-D array `cells`."""

    def _make_table(self, X: Any, *, reset: bool) -> Table:
        """Return `X` as a table with the column names from `fit`. A frame keeps its column types."""
        if not hasattr(X, "columns"):
            rows = np.array(X, dtype=object) if isinstance(X, list) else unmask_array(X)
            X = check_array(rows, dtype=None, ensure_all_finite=False, estimator=self, input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = as_table(X)
        if reset:
            self._column_names = table.columns
        return replace(
            table, columns_by_name=dict(zip(self._column_names, table.columns_by_name.values(), strict=True))
        )

    def _evaluate(self, X: Any, evaluator: Evaluator) -> dict[Any, Any]:
        """Evaluate `X`. Missing and out-of-range values are expected, so only an unknown label warns."""
        run = DataEvaluator(evaluator, effective_n_jobs(self.n_jobs))
        results = run.evaluate_table(self._make_table(X, reset=False))
        if messages := [
            diagnostic.message
            for diagnostic in run.collector.make_diagnostics()
            if diagnostic.code == "unknown"
        ]:
            warnings.warn("\n".join(messages), FuzzyDSLWarning, stacklevel=3)
        return results


class FuzzyRegressor(RegressorMixin, _FuzzyEstimator):  # type: ignore[misc]
    """A regressor that learns readable rules for one or more numeric targets.

    `method` is a name, or a mapping with `name` and settings. `rules` are an expert's hints, as a path or as
    text. `folds` of 2 or more adds a validation to `result_`. `data` is a mapping of the `data` settings.
    `random_state` is the seed, `n_jobs` the number of cores, and `registry` supplies further plugins.

    After `fit`, `system_` is the rule base, which makes every prediction, and `factors_` lists the columns
    that it reads, the most important first. A column that cannot be a factor is named in a warning.
    """

    def predict(self, X: Any) -> Array:
        """Return the predictions for `X`, shaped (row_count,) or (row_count, target_count) like `y`."""
        check_is_fitted(self)
        predictions: list[Array] = list(self._evaluate(X, self.system_.evaluator).values())
        return predictions[0] if self._is_flat else np.column_stack(predictions)

    def _encode_targets(self, targets: Table, cells: NDArray[Any]) -> Mapping[str, Column]:
        for name in targets.columns:
            if targets.get_kind(name) == "label" and not set(targets.get_labels(name)) <= {
                "true",
                "false",
                None,
            }:
                raise make_error(
                    "bad-target", f"the target `{name}` contains labels", help="use `FuzzyClassifier`"
                )
        return {name: Column(targets.get_numbers(name), name) for name in targets.columns}


class FuzzyClassifier(ClassifierMixin, _FuzzyEstimator):  # type: ignore[misc]
    """A classifier that learns readable rules for one or more categorical targets.

    Its parameters and attributes are those of `FuzzyRegressor`. Each label gets a score, and the label with
    the highest is predicted. With several targets, `classes_` is a list of arrays.
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the classes for `X`, shaped (row_count,) or (row_count, target_count) like `y`."""
        check_is_fitted(self)
        predictions = self._evaluate(X, self.system_.evaluator)
        predicted_classes = [
            classes[[self._class_indices[name][label] for label in labels]]
            for classes, (name, labels) in zip(self._classes, predictions.items(), strict=True)
        ]
        return predicted_classes[0] if self._is_flat else np.column_stack(predicted_classes)

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """Return the rule file's probabilities for `X`, shaped (row_count, class_count).

        With several targets, return a list of such arrays.
        """
        check_is_fitted(self)
        queries = {
            (name, label): LabelProbability(name, label)
            for name, labels in self._class_indices.items()
            for label in labels
        }
        predictions = self._evaluate(X, compile_queries(self.system_.structure, queries, self.system_.mode))
        # Hints may declare a label that is no class, and whose tiny probability is therefore excluded.
        probabilities = [
            normalize(np.column_stack([predictions[name, label] for label in labels]), "l1")
            for name, labels in self._class_indices.items()
        ]
        return probabilities[0] if len(probabilities) == 1 else probabilities

    def _encode_targets(self, targets: Table, cells: NDArray[Any]) -> Mapping[str, Column]:
        self._classes, self._class_indices, columns = [], {}, {}
        for name, column in zip(targets.columns, cells.T, strict=True):
            columns[name] = replace(targets.columns_by_name[name], is_categorical=True)
            labels = columns[name].get_labels()
            labelled_rows = np.flatnonzero([label is not None for label in labels])
            if len(labelled_rows):
                with np.errstate(invalid="ignore"):  # It casts an infinity before rejecting it.
                    check_classification_targets(column[labelled_rows])
            classes, first_indices = np.unique(column[labelled_rows], return_index=True)
            self._classes.append(classes)
            self._class_indices[name] = {
                label: i for i, label in enumerate(labels[labelled_rows[first_indices]])
            }
            if len(self._class_indices[name]) < len(classes):
                message = f"some labels of `{name}` differ only in leading or trailing spaces"
                raise make_error("bad-target", message, help="spell each label in one way")
        self.classes_ = self._classes[0] if len(self._classes) == 1 else self._classes
        return columns


def _split_target_columns(y: Any, cells: NDArray[Any]) -> list[Any]:
    return (
        [y[name] for name in y.columns]
        if hasattr(y, "columns")
        else [y]
        if hasattr(y, "name")
        else list(cells.T)
    )


def _choose_target_names(y: Any, target_count: int, table: Table, hints: RuleBase) -> list[str]:
    """Return the names of `y`. An unnamed target takes the name of the only output of `hints`, or `y`."""
    stated_names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)] * target_count
    hint_outputs = {
        c.variable for rule in hints.rules for c in rule.conclusions if not table.find_column(c.variable)
    }
    default_names = (
        [f"y{i}" for i in range(target_count)]
        if target_count > 1
        else [*hint_outputs]
        if len(hint_outputs) == 1
        else ["y"]
    )
    names: list[str] = []
    for name, fallback in zip(stated_names, default_names, strict=True):
        names.append(
            make_unique_name(name if name and isinstance(name, str) else fallback, [*table.columns, *names])
        )
    return names


def _make_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
