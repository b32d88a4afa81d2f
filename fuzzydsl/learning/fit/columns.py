"""Selection of factor columns, and validation of targets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.roles import MAX_LABELS, ColumnRole, count_labels
from fuzzydsl.learning.fit.formulas import evaluate_formulas, make_transform_formula
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count, format_name_list, make_unique_name
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.tables import Table

_UNUSABLE_KINDS = {"date": "dates", "text": "free text", "empty": "no values"}
_EXCLUSION_REASONS = {
    ColumnRole.IDENTIFIER: "identifiers",
    ColumnRole.DATE: "dates",
    ColumnRole.TEXT: "free text",
    ColumnRole.EMPTY: "no values",
}


def select_factor_columns(dataset: Dataset, names: Iterable[str], diagnostics: list[Diagnostic]) -> list[str]:
    """Return the columns of `dataset` among `names` that can be factors; add `diagnostics` for the others."""
    table, selected, excluded = dataset.table, [], defaultdict(list)
    for name in names:
        if reason := _EXCLUSION_REASONS.get(dataset.roles[name]):
            excluded[reason].append(name)
        elif table.get_kind(name) == "label" and count_labels(table, name) > MAX_LABELS:
            excluded[f"more than {MAX_LABELS} labels"].append(name)
        else:
            selected.append(name)
    diagnostics += [_make_exclusion_note(columns, reason) for reason, columns in excluded.items()]
    return selected


def reject_target_roles(dataset: Dataset, targets: Iterable[str], roles: Collection[ColumnRole]) -> None:
    """Raise `bad-target` if one of `targets` in `dataset` is written as numbers but has one of `roles`."""
    for name in targets:
        if dataset.roles.get(name) in roles and dataset.table.get_kind(name) != "date":
            content = "dates" if dataset.roles[name] is ColumnRole.DATE else "codes"
            message = f"the target `{name}` contains {content}, which cannot be averaged"
            help_text = "choose another target, or list this one in the setting `data.quantities`"
            raise make_error("bad-target", message, help=help_text, location=dataset.table.name)


def select_distinct_columns(
    names: Sequence[str],
    columns: Mapping[str, Array],
    preferred_names: set[str],
    diagnostics: list[Diagnostic],
) -> list[str]:
    """Return the `names` whose `columns` are neither constant nor duplicates; add `diagnostics` for others.

    A column among `preferred_names` is never excluded as a duplicate.
    """
    seen_digests: set[bytes] = set()
    names_by_reason: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda name: name not in preferred_names):
        digest = blake2b(columns[name].tobytes()).digest()
        if not np.fmin.reduce(columns[name]) < np.fmax.reduce(columns[name]):
            names_by_reason["one value"].append(name)
        elif digest in seen_digests and name not in preferred_names:
            names_by_reason["the same values as another column"].append(name)
        seen_digests.add(digest)
    diagnostics += [
        _make_exclusion_note(excluded_names, reason) for reason, excluded_names in names_by_reason.items()
    ]
    excluded = {name for excluded_names in names_by_reason.values() for name in excluded_names}
    return [name for name in names if name not in excluded]


def check_target(table: Table, variable: Variable, *, classify: bool) -> None:
    """Raise `bad-target` if the column of `variable` in `table` cannot be learned.

    With `classify`, its values are read as labels.
    """
    name, kind = variable.name, table.get_kind(variable.name)
    if kind == "empty" or (kind in _UNUSABLE_KINDS and not (classify or variable.labels)):
        message = f"the target `{name}` contains {_UNUSABLE_KINDS[kind]}"
        raise make_error(
            "bad-target", message, help="choose a column of numbers or labels", location=table.name
        )
    if (classify or kind == "label") and (label_count := count_labels(table, name)) > MAX_LABELS:
        message = f"the target `{name}` has {label_count:,} labels, and the limit is {MAX_LABELS}"
        raise make_error(
            "bad-target", message, help="merge labels, or learn it as a number", location=table.name
        )


def detect_target_leakage(
    factors: Sequence[str], targets: Sequence[str], columns: Mapping[str, Array]
) -> Iterator[Diagnostic]:
    """Yield a warning for each of `targets` whose values in `columns` equal those of one of `factors`."""
    for target in targets:
        y = columns[target].tobytes()
        if copies := [name for name in factors if columns[name].tobytes() == y]:
            message = f"target leakage: {format_name_list(copies)} equals the target `{target}` in every row"
            yield Diagnostic(
                "copy-of-target", message, help="exclude a copy with `--ignore`", severity="warning"
            )


def detect_out_of_range_values(
    table: Table, variables: Sequence[Variable], columns: Mapping[str, Array]
) -> Iterator[Diagnostic]:
    """Yield a warning about `table` for each of `variables` whose values in `columns` exceed its range."""
    for variable in variables:
        if variable.range:
            (low, high), values = variable.range, columns[variable.name]
            if outside_count := int(((values < low) | (values > high)).sum()):
                description = f"outside [{low:g}, {high:g}] in {format_count(outside_count, 'row')}"
                message = f"`{variable.name}` is {description}, and is clipped to that range"
                yield Diagnostic(
                    "outside",
                    message,
                    help="widen its range in the hints",
                    location=table.name,
                    severity="warning",
                )


def compute_training_target(
    table: Table,
    target: Variable,
    raw_values: Array,
    first_row: int,
    registry: Registry,
    diagnostics: list[Diagnostic],
) -> Array:
    """Return `raw_values` after the transform of `target`, with NaN before the row `first_row`.

    `registry` evaluates the transform, and `table` locates errors. A note about missing values is appended to
    `diagnostics`.
    """
    name, values = target.name, raw_values.copy()
    if target.transform == "log" and (raw_values <= 0).any():
        message = f"`{name}` is learned `AS log`, so it must be above 0"
        raise make_error(
            "bad-target",
            message,
            help="remove `AS log`",
            location=table.format_location(int((raw_values <= 0).argmax()), name),
        )
    if target.transform:
        [values] = evaluate_formulas(
            {make_unique_name(name, [name]): make_transform_formula(target)}, {name: raw_values}, registry
        ).values()
    values[:first_row] = np.nan
    if np.isnan(values).all():
        message = (
            f"no row is left to learn `{name}` from: the hints read {format_count(first_row, 'row')} back"
        )
        raise make_error("too-few-rows", message, help="shorten the lags, or add rows", location=table.name)
    if missing_count := int(np.isnan(values[first_row:]).sum()):
        message = (
            f"`{name}` is missing in {format_count(missing_count, 'row')}, excluded from its training data"
        )
        diagnostics.append(Diagnostic("missing-target", message, severity="note"))
    return values


def _make_exclusion_note(names: Sequence[str], reason: str) -> Diagnostic:
    verb = "was excluded: it contains" if len(names) == 1 else "were excluded: they contain"
    return Diagnostic(
        "left-out",
        f"{format_name_list(names)} {verb} {reason}",
        severity="note",
        details={"columns": list(names)},
    )
