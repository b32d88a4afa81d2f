"""Selection of the input, target and pass-through columns, and their numeric encoding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.dataset import Dataset, mark_categorical
from fuzzydsl.learning.data.roles import ColumnRole
from fuzzydsl.learning.data.sentinels import ColumnSentinels
from fuzzydsl.learning.impute.method import ColumnDomain
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress, split_progress, track_progress
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_name_list
from fuzzydsl.tables import Table

MAX_COLUMNS = 5000
#: The singular and plural message for each reason to pass a column through.
PASS_THROUGH_MESSAGES = {
    "empty": ("has no values, so it is not filled", "have no values, so they are not filled"),
    "identifier": ("is an identifier, so it is unchanged", "are identifiers, so they are unchanged"),
    "text": ("is free text, so it is unchanged", "are free text, so they are unchanged"),
    "date": ("contains dates, so it is unchanged", "contain dates, so they are unchanged"),
}
PASS_THROUGH_REASONS = {
    ColumnRole.EMPTY: "empty",
    ColumnRole.IDENTIFIER: "identifier",
    ColumnRole.TEXT: "text",
    ColumnRole.NOTES: "text",
    ColumnRole.DATE: "date",
}


@dataclass(frozen=True)
class ImputationColumns:
    """The columns of a table that imputation reads and fills."""

    #: The columns that are read, in table order.
    domains: tuple[ColumnDomain, ...]
    #: The indices in `domains` of the columns that may be filled.
    targets: tuple[int, ...]
    diagnostics: tuple[Diagnostic, ...]
    #: The missing-value codes of each column. They are neither read as inputs nor filled.
    sentinels: ColumnSentinels
    #: The names of the categorical columns that are written as numbers.
    code_columns: tuple[str, ...]

    @classmethod
    def from_table(cls, table: Table, config: Config, progress: ProgressCallback = ignore_progress) -> Self:
        """Select the columns of `table` according to `config`, reporting to `progress`.

        Those in `impute.only` are filled whatever their inferred role.
        """
        only, ignore = table.require_columns(config.impute.only), table.require_columns(config.impute.ignore)
        _check_column_selection(table, only, ignore)
        stages, used_names = (
            split_progress(progress, 2),
            [name for name in table.columns if name not in ignore],
        )
        dataset = Dataset.from_table(table, config, used_names, progress=next(stages))
        names, pass_through_names = [], defaultdict(list)
        for name, role in dataset.roles.items():
            is_requested = name in only and table.get_kind(name) not in ("empty", "date")
            if role in PASS_THROUGH_REASONS and not is_requested:
                pass_through_names[PASS_THROUGH_REASONS[role]].append(name)
            else:
                names.append(name)
        code_columns = tuple(
            name
            for name in names
            if table.get_kind(name) == "number" and dataset.roles[name] is not ColumnRole.QUANTITY
        )
        prepared = dataset.with_table(mark_categorical(dataset.table, code_columns))
        return cls(
            tuple(_infer_domain(prepared, name) for name in track_progress(names, next(stages))),
            tuple(index for index, name in enumerate(names) if not only or name in only),
            (
                *dataset.diagnostics,
                *(_make_pass_through_diagnostic(table, *item) for item in pass_through_names.items()),
            ),
            dataset.sentinels,
            code_columns,
        )

    def read_values(self, table: Table, progress: ProgressCallback = ignore_progress) -> tuple[Array, Mask]:
        """Return the encoded (rows, columns) values of `table` and its missing mask, reporting to `progress`.

        An unknown label or a sentinel is NaN, but is not in the mask.
        """
        values = np.empty((len(table), len(self.domains)))
        missing_mask = np.empty(values.shape, bool)
        table.require_columns(domain.name for domain in self.domains)
        dataset = Dataset(mark_categorical(table, self.code_columns), sentinels=self.sentinels)
        for index, domain in enumerate(track_progress(self.domains, progress)):
            column = dataset.encode_column(Variable(role="input", name=domain.name, labels=domain.labels))
            values[:, index], missing_mask[:, index] = (
                column.values,
                np.isnan(column.values) & ~column.is_excluded,
            )
        return values, missing_mask


def _check_column_selection(table: Table, only: Sequence[str], ignore: Sequence[str]) -> None:
    if conflicts := [name for name in only if name in ignore]:
        raise make_error(
            "bad-columns",
            f"{format_name_list(conflicts)} cannot be both filled and ignored",
            help="choose one of the two",
        )
    if (column_count := len(table.columns) - len(ignore)) > MAX_COLUMNS:
        message = f"`impute` accepts up to {MAX_COLUMNS:,} columns, and this table has {column_count:,}"
        raise make_error(
            "too-large", message, help="split it into groups of related columns", location=table.name
        )


def _infer_domain(dataset: Dataset, name: str) -> ColumnDomain:
    variable, values = dataset.read_column(Variable(role="input", name=name))
    return ColumnDomain.from_values(name, values, variable.labels)


def _make_pass_through_diagnostic(table: Table, reason: str, names: Sequence[str]) -> Diagnostic:
    message, details = (
        f"{format_name_list(names)} {PASS_THROUGH_MESSAGES[reason][len(names) > 1]}",
        {"columns": list(names)},
    )
    if reason == "empty":
        return Diagnostic("empty-column", message, location=table.name, severity="warning", details=details)
    return Diagnostic("passed-through", message, severity="note", details=details)
