"""Prediction intervals: their entry in `ABOUT`, and their bounds for a prediction."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from fuzzydsl.analysis.details.queries import (
    DetailColumns,
    DetailFunction,
    QuerySession,
    finalise_value,
    make_previous_formula,
)
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.engine import Evaluator
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_label

INTERVAL_KEY = "prediction_interval"
_NUMBER = r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_KNOT_PATTERN = re.compile(rf"\s*{_NUMBER}\s+to\s+{_NUMBER}(?:\s+at\s+{_NUMBER})?\s*")


class PredictionInterval(NamedTuple):
    """The `lower` and `upper` offsets from a prediction, at the ascending predictions `knots`.

    They are linear between the knots, and constant beyond them. Under `AS log` all three are logarithms.
    """

    knots: list[float]
    lower: list[float]
    upper: list[float]

    @classmethod
    def parse_text(cls, text: str) -> Self | None:
        """Return the interval that `format_text` writes as `text`, or None if `text` is invalid."""
        matches = [_KNOT_PATTERN.fullmatch(part) for part in text.split(",")]
        if not all(matches):
            return None
        lower, upper, knots = np.array([match.groups("0") for match in matches if match], float).T
        is_valid = (np.diff(knots) > 0).all() and (lower <= upper).all()
        return cls(knots.tolist(), lower.tolist(), upper.tolist()) if is_valid else None

    def format_text(self) -> str:
        """Return text such as `-3 to +4 at 10, -5 to +8 at 50`. A single knot is omitted."""
        return ", ".join(
            f"{format_label(lower)} to +{format_label(upper)}"
            + f" at {format_label(knot)}" * (len(self.knots) > 1)
            for knot, lower, upper in zip(*self, strict=True)
        )

    def compute_offsets(self, predictions: Array) -> Array:
        """Return the lower and upper offsets at `predictions`, shaped (2, row_count)."""
        return np.array([np.interp(predictions, self.knots, bound) for bound in (self.lower, self.upper)])


def make_interval_key(name: str, output_count: int) -> str:
    """Return the `ABOUT` key of the interval of the output `name`, in a file with `output_count` outputs."""
    return INTERVAL_KEY + f"_{name}" * (output_count > 1)


@np.errstate(all="ignore")
def convert_to_interval_scale(output: Variable, values: Array) -> Array:
    """Return `values` of `output` on the scale of its interval. The logarithm of 0 or less is -inf."""
    return np.log(np.maximum(values, 0)) if output.transform == "log" else values


def compile_interval(evaluator: Evaluator, output: Variable) -> DetailFunction | None:
    """Return the function for the bounds of `output`, or None if `ABOUT` has no interval for it."""
    structure = evaluator.rule_base
    key = make_interval_key(output.name, len(structure.outputs))
    if output.labels or key not in structure.base.about:
        return None
    interval = PredictionInterval.parse_text(str(structure.base.about[key]))
    if interval is None:
        raise make_error(
            "bad-interval",
            f"`{key}` in `ABOUT` is not a valid interval: `{structure.base.about[key]}`",
            help="write offsets at ascending predictions, as in `-3 to +4 at 10, -5 to +8 at 50`",
        )
    session = QuerySession(evaluator, {}, {"previous": make_previous_formula(output)})

    @np.errstate(all="ignore")
    def compute_bounds(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        offsets = interval.compute_offsets(convert_to_interval_scale(output, values))
        bounds = values * np.exp(offsets) if output.transform == "log" else values + offsets
        if output.is_clipped and output.range:
            previous = session.evaluate_rows(columns, len(values))["previous"]
            limits = [finalise_value(output, limit, previous) for limit in output.range]
            bounds = bounds.clip(np.fmin(np.minimum(*limits), values), np.fmax(np.maximum(*limits), values))
        return {"lower": bounds[0], "upper": bounds[1]}

    return compute_bounds
