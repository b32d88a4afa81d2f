"""`fuzzydsl.impute`."""

from dataclasses import replace
from typing import Any

from fuzzydsl.config.settings import ConfigSource, configure
from fuzzydsl.learning.impute.filling import Imputation, TableImputer
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress, scale_progress
from fuzzydsl.tables import Table, as_table


def impute(
    table: Any, config: ConfigSource = None, *, progress: ProgressCallback = ignore_progress
) -> Imputation:
    """Fill the missing values of `table`: a path, a frame, a mapping of columns, a 2-D array or a `Table`.

    `config` is a mapping or a YAML file. `progress` receives each `ProgressEvent`, and cancels by raising an
    exception. The result's `data` is the filled table.
    """
    config = configure(config)
    source = as_table(table, config.table)
    imputer = TableImputer(source, config, progress=scale_progress(progress, "Training", 0.0, 0.6))
    result = imputer.fill(source, progress=scale_progress(progress, "Filling", 0.6, 0.1))
    # This can be a second fit, which must not be deferred to `errors()`, where it cannot be cancelled.
    imputer.model.compute_holdout_predictions(scale_progress(progress, "Estimating errors", 0.7, 0.3))
    progress(ProgressEvent("Finished", 1.0))
    return replace(result, is_table_input=isinstance(table, Table))
