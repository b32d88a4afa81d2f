"""The scikit-learn transformer `FuzzyImputer`."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fuzzydsl.arrays import unmask_array
from fuzzydsl.config.settings import Config, ConfigSource, configure
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLWarning
from fuzzydsl.learning.impute.filling import Imputation, TableImputer
from fuzzydsl.names import format_name_list
from fuzzydsl.tables import Table, as_table


class FuzzyImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that fills missing values with fuzzy rules. A frame keeps its columns, index and types.

    `method` is a name, or a mapping of `name` and its settings. `only` lists the columns to fill, and
    `ignore` those that are neither filled nor read; an array's are x0, x1, ... `config` is a mapping or a
    YAML file of further settings, and `random_state` overrides its seed. After `fit`, `notices_` lists the
    columns that pass through.
    """

    def __init__(
        self,
        method: str | Mapping[str, Any] | None = None,
        *,
        only: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        config: ConfigSource = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.only = only
        self.ignore = ignore
        self.config = config
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn to fill every column of `X`, including those with no missing values. `y` is ignored."""
        self._config = self._build_config()
        table = as_table(self._validate_input(X, reset=True), self._config.table)
        self._columns, self._imputer = table.columns, TableImputer(table, self._config, is_reusable=True)
        self.notices_ = self._imputer.diagnostics
        _emit_warnings(self.notices_)
        return self

    def transform(self, X: Any) -> Any:
        """Return `X` with missing values filled. A row with no inputs gets default fills and a warning."""
        filled = self.impute(X).data
        return np.column_stack(list(filled.values())) if isinstance(filled, dict) else filled

    def impute(self, X: Any) -> Imputation:
        """Return the fills for `X` with their intervals, errors and rule bases."""
        check_is_fitted(self)
        imputation = self._imputer.fill(
            self._align_columns(self._validate_input(X, reset=False)), fill_blank_rows=True
        )
        _emit_warnings([*imputation.row_diagnostics, *self._report_unfilled_columns(imputation.source)])
        return imputation

    def _report_unfilled_columns(self, table: Table) -> Iterator[Diagnostic]:
        """Yield a warning for the pass-through numeric columns of `table` that still have missing values."""
        pass_through_names = [
            name
            for diagnostic in self.notices_
            if diagnostic.code == "passed-through"
            for name in diagnostic.details["columns"]
        ]
        numeric_names = [name for name in pass_through_names if table.columns_by_name[name].has_numeric_type]
        if names := [
            name
            for name in numeric_names
            if np.isnan(table.columns_by_name[name].parsed_numbers.values).any()
        ]:
            message = (
                f"the missing identifiers or dates in {format_name_list(names)} were not filled; see `only`"
            )
            yield Diagnostic("passed-through", message, severity="warning")

    def _build_config(self) -> Config:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        overrides = {
            "method": self.method,
            "impute.only": self.only,
            "impute.ignore": self.ignore,
            "seed": seed,
        }
        return configure(self.config).copy_with(
            {key: value for key, value in overrides.items() if value is not None}
        )

    def _validate_input(self, X: Any, reset: bool) -> Any:
        if is_into_dataframe(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = unmask_array(X)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)  # As text, its NaN would be the label "nan".
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")

    def _align_columns(self, X: Any) -> Table:
        """Convert `X` to a table. If its column names differ from the fitted ones, match them by index."""
        table = as_table(X, self._config.table)
        if table.columns == self._columns:
            return table
        return as_table(dict(zip(self._columns, np.asarray(X).T, strict=True)), self._config.table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    if messages := [diagnostic.message for diagnostic in diagnostics if diagnostic.severity == "warning"]:
        warnings.warn("\n".join(messages), FuzzyDSLWarning, stacklevel=3)
