"""The header of a learned rule file: its targets, factors, settings and validation errors."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap
from typing import Any

from fuzzydsl.analysis.details.intervals import make_interval_key
from fuzzydsl.learning.fit.results import TargetResult
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.model.rulebase import Statement
from fuzzydsl.model.statements import AboutStatement, NamedValue, SystemHeader
from fuzzydsl.names import format_count, format_label, format_name_list

COMMENT_WIDTH = 106


def make_header(
    targets: Sequence[TargetResult],
    method: Mapping[str, Any],
    seed: int,
    caveat: str = "",
    time_columns: Sequence[str] = (),
) -> list[Statement]:
    """Return the `SYSTEM` and `ABOUT` statements for `targets`, fitted by `method` with `seed`.

    `caveat` is appended to the comment, and `time_columns` becomes the entry `time`. With several targets,
    each has its own `validation_error_NAME` and `prediction_interval_NAME`.
    """
    settings = ", ".join(_flatten_settings({key: value for key, value in method.items() if key != "name"}))
    entries: dict[str, float | str] = {
        "method": method["name"],
        **({"settings": settings} if settings else {}),
    }
    entries |= {"seed": seed, "rows": max(target.rows for target in targets)}
    if time_columns:
        entries["time"] = ", ".join(time_columns)
    for target in targets:
        if target.validation:
            key = "validation_error" + f"_{target.name}" * (len(targets) > 1)
            entries[key] = round_significant(target.validation.error, 4)
        if target.interval:
            entries[make_interval_key(target.name, len(targets))] = target.interval.format_text()
    lines = (line for text in [*map(_format_summary, targets), caveat] for line in wrap(text, COMMENT_WIDTH))
    return [
        SystemHeader(
            name="_".join(target.name for target in targets[:3]),
            comments=tuple(f"# {line}" for line in lines),
        ),
        AboutStatement(entries=tuple(NamedValue(name=name, value=value) for name, value in entries.items())),
    ]


def _format_summary(target: TargetResult) -> str:
    row_text = format_count(target.rows, "row")
    if not target.factors:
        return f"Nothing was found in {row_text} that predicts `{target.name}`."
    order_note = ", most important first" * (len(target.factors) > 1)
    caveat = (
        " On rows that were held out it did no better than a constant, so do not rely on it."
        * target.found_nothing
    )
    return (
        f"`{target.name}` from {format_name_list(target.factors)}{order_note}. "
        f"Learned from {row_text}.{caveat}"
    )


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield each of `settings` in the syntax of `--set`, without the leading `method.`."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value is not None:
            text = str(value).lower() if isinstance(value, bool) else format_label(value)
            yield f"{f'{prefix}{key}'.removesuffix('.name')}={text}"
