"""Write trapezoids with vertical edges or unbounded sides as FIS terms.

MATLAB accepts a vertical edge, but Octave requires a nonzero width. Neither accepts an infinite parameter.
"""

import math

from fuzzydsl.plugin_api import OperatorCall, Term, Variable
from fuzzydsl_builtin.formats.writing import shapes
from fuzzydsl_builtin.formats.writing.context import ExportContext

#: The range of a variable that has none. Octave rejects an input outside its range.
UNBOUNDED_RANGE = (-1e15, 1e15)
#: The width of a vertical edge at 0. The reciprocal of the smallest float would overflow.
MIN_EDGE_WIDTH = 1e-300


class EdgeWriter:
    """A converter of the terms of `export`, for Octave if `is_octave` is set, and otherwise for MATLAB."""

    def __init__(self, export: ExportContext, is_octave: bool) -> None:
        self.export, self.is_octave = export, is_octave
        # A file for MATLAB is adapted to Octave only if that is possible without changing any degree.
        self.keeps_edges = not is_octave and any(
            not self._is_boundary(owner, position, side)
            for owner in (*export.inputs, *export.outputs)
            for term in export.terms[owner.name]
            if (corners := _get_corners(owner, term))
            for foot, position, side in ((corners[0], corners[1], -1), (corners[3], corners[2], 1))
            if foot == position and math.isfinite(position)
        )

    def convert_shape(self, owner: Variable, term: Term) -> OperatorCall | None:
        """Return `term` of `owner` as a finite triangle or trapezoid, or None if it is neither."""
        corners = _get_corners(owner, term)
        if corners is None:
            return None
        low, high = owner.range or UNBOUNDED_RANGE
        a, b, c, d = corners
        b, c = (min(low, c) if b == -math.inf else b), (max(high, b) if c == math.inf else c)
        a, d = self._compute_foot(owner, term, a, b, -1), self._compute_foot(owner, term, d, c, 1)
        if b == c:
            return OperatorCall(name="triangle", parameters=(a, b, d))
        return OperatorCall(name="trapezoid", parameters=(a, b, c, d))

    def _is_boundary(self, owner: Variable, position: float, side: int) -> bool:
        """Return whether `owner` is never evaluated beyond `position` on `side` (-1 is left, 1 is right)."""
        low, high = owner.range or UNBOUNDED_RANGE
        if (
            not (self.is_octave or owner.is_concluded)
            and self.export.structure.get_keyword_setting("outside", owner.name) == "extend"
        ):
            return False
        return position <= low if side < 0 else position >= high

    def _compute_foot(self, owner: Variable, term: Term, foot: float, top: float, side: int) -> float:
        """Return the parameter to write for the edge from `foot` to `top` on `side` of `term`."""
        report, (low, high) = self.export.report, owner.range or UNBOUNDED_RANGE
        outer_foot = top + side * (high - low)
        if foot != top or math.isinf(foot):
            return outer_foot if math.isinf(foot) else foot
        if self.keeps_edges:
            message = "Octave does not read a term with a vertical edge"
            report.note("matlab-only", message, term.span, "for it, convert with `--to octave`")
            return foot
        if self._is_boundary(owner, top, side):
            message = (
                "Octave does not read a vertical edge, so one at an end of the range is written as a slope "
                "outside the range; no degree within the range changes"
            )
            report.note("term-adjusted", message, term.span)
            return outer_foot
        foot = math.nextafter(top, side * math.inf) if top else side * MIN_EDGE_WIDTH
        message = (
            f"Octave does not read a vertical edge, so that of `{term.name}` at {top:g} "
            f"is written as a slope from {foot!r}"
        )
        report.warn("term-adjusted", message, term.span, "the format `fis` keeps the edge, for MATLAB")
        return foot


def _get_corners(owner: Variable, term: Term) -> list[float] | None:
    """Return the four corners of `term` if it is a trapezoid, and not a constant of a Sugeno output."""
    if term.shape is None or (owner.is_concluded and term.shape.name == "singleton"):
        return None
    points = shapes.to_polyline(term.shape)
    return shapes.to_trapezoid(points) if points else None
