"""One set of terms for each variable, with generated names that agree with the variable's column."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.terms import MAX_NAMED_TERMS, make_term_names
from fuzzydsl.model.variables import Term
from fuzzydsl.names import make_unique_name
from fuzzydsl.plugins.registry import Registry

#: The largest distance from the median, as a quantile, at which a peaked term is `medium`.
MAX_MEDIUM_DISTANCE = 0.15
QUANTILE_COUNT = 501

_VOCABULARY = make_term_names(MAX_NAMED_TERMS)
_GENERATED_NAME = re.compile(rf"({'|'.join(_VOCABULARY)}|level_\d+)(_\d+)?")


class TermPosition(NamedTuple):
    """A term's `quantile` in its column and its `value`. `is_central` means that it peaks near the median."""

    quantile: float
    value: float
    is_central: bool

    def matches_name(self, name: str) -> bool:
        """Return whether the term lies in the part of the column that the generated `name` states."""
        if name == "medium":
            return self.is_central
        return name in _VOCABULARY and ("high" in name) == (self.quantile > 0.5)


def merge_terms(
    terms: Sequence[Term],
    declared_terms: Collection[Term],
    column: Array | None,
    registry: Registry,
    is_output: bool = False,
) -> dict[Term, Term]:
    """Map each of one variable's distinct `terms` to its merged term, in print order.

    `declared_terms` and terms with a method's own names are unchanged. Terms with generated names are merged
    if their shapes are equal, and renamed unless every name is unique and true of `column`. `registry`
    supplies the shapes. With `is_output`, a monotonic term is located where it first reaches its peak.
    """
    merged: dict[Term, Term] = {term: term for term in terms if term in declared_terms}
    generated: dict[Term, list[Term]] = {}
    for term in [term for term in terms if term not in merged]:
        used_names = [other.name for other in merged.values()]
        if (
            column is not None
            and term.shape
            and (_GENERATED_NAME.fullmatch(term.name) or term.name in used_names)
        ):
            generated.setdefault(term.copy_with(name=""), []).append(term)
        else:
            merged[term] = term.copy_with(name=make_unique_name(term.name, used_names))
    if column is None or not generated:
        return merged
    quantiles = np.sort(column)[np.linspace(0, len(column) - 1, QUANTILE_COUNT).round().astype(np.intp)]
    positions = {
        shape: _locate_term(TermShape.from_term(shape, registry), quantiles, is_output) for shape in generated
    }
    shapes = sorted(generated, key=positions.__getitem__)
    names = _choose_names(
        [generated[shape][0].name for shape in shapes],
        [positions[shape] for shape in shapes],
        {term.name for term in merged.values()},
    )
    for shape, name in zip(shapes, names, strict=True):
        merged |= dict.fromkeys(generated[shape], shape.copy_with(name=name))
    return merged


def _locate_term(shape: TermShape, quantiles: Array, is_output: bool) -> TermPosition:
    """Return the position of `shape` in the column with the ascending `quantiles`.

    A peaked term's quantile is the mean of those of its peak and its centre of mass. A monotonic term's is
    the middle of the tail that has as many rows, so the narrower of two ramps is the more extreme.
    """
    grid, grid_degrees = shape.sample_degrees(quantiles[0], quantiles[-1])
    x, degrees = np.concatenate([quantiles, grid]), np.concatenate([shape(quantiles), grid_degrees])
    ranks = (quantiles.searchsorted(x) + quantiles.searchsorted(x, "right")) / (2 * len(quantiles))
    # The grid only locates a term that covers no row.
    weights = (degrees + 1e-12) * np.where(np.arange(len(x)) < len(quantiles), 1, 1e-6)
    is_peaked = grid_degrees.max() > 1.01 * max(grid_degrees[0], grid_degrees[-1])
    is_peak = degrees == degrees.max()
    if is_output and not is_peaked:
        index = np.where(is_peak, np.abs(x - x[degrees.argmin()]), np.inf).argmin()
        return TermPosition(float(ranks[index]), float(x[index]), False)
    if not is_peaked:
        half_tail = float(degrees[: len(quantiles)].mean()) / 2
        is_rising = grid_degrees[-1] > grid_degrees[0]
        return TermPosition(1 - half_tail if is_rising else half_tail, float(x[is_peak].mean()), False)
    peak_quantile = float(ranks[is_peak].mean())
    quantile = (peak_quantile + float(np.average(ranks, weights=weights))) / 2
    is_central = max(abs(peak_quantile - 0.5), abs(quantile - 0.5)) <= MAX_MEDIUM_DISTANCE
    return TermPosition(quantile, float(x[is_peak].mean()), bool(is_central))


def _choose_names(names: list[str], positions: Sequence[TermPosition], used_names: set[str]) -> list[str]:
    """Return `names` if they describe the ascending `positions`, or else new ones outside `used_names`."""
    if (
        used_names.isdisjoint(names)
        and all(map(TermPosition.matches_name, positions, names, strict=True))
        and names == [name for name in _VOCABULARY if name in names]
    ):
        return names
    central = [position for position in positions if position.is_central and "medium" not in used_names]
    medium = min(central, key=lambda position: abs(position.quantile - 0.5), default=None)
    lower_count = positions.index(medium) if medium else sum(p.quantile <= 0.5 for p in positions)
    upper_count = len(positions) - lower_count - bool(medium)
    new_names = [
        *_list_side_names("low", lower_count, used_names),
        *["medium"] * bool(medium),
        *_list_side_names("high", upper_count, used_names),
    ]
    return new_names if len(new_names) == len(positions) else _name_by_value(positions, used_names)


def _list_side_names(side: str, count: int, used_names: set[str]) -> list[str]:
    """Return `count` ascending names that contain `side` and are not in `used_names`, or none if too few."""
    for size in range(2 * count, MAX_NAMED_TERMS, 2):
        names = [name for name in make_term_names(size) if side in name and name not in used_names]
        if len(names) == count:
            return names
    return []


def _name_by_value(positions: Sequence[TermPosition], used_names: set[str]) -> list[str]:
    """Return a name such as `about_12` for each of `positions`, which outnumber the vocabulary."""
    names: list[str] = []
    for position in positions:
        text = np.format_float_positional(position.value, precision=4, fractional=False, trim="-")
        name = "about_" + text.replace("-", "minus_").replace(".", "_")
        names.append(make_unique_name(name, [*used_names, *names]))
    return names
