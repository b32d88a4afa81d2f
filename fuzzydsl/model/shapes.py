"""The callable membership function of a term, and its geometric properties."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.settings import bind_call, resolve_operator_call
from fuzzydsl.model.variables import Term
from fuzzydsl.plugins.operators import BoundOperator, Operator
from fuzzydsl.plugins.registry import Registry, get_default_registry


@dataclass(frozen=True)
class TermShape:
    """The membership `operator` with its `parameters`, `height` and `hedges`. Calling it gives degrees."""

    operator: Operator
    parameters: tuple[float, ...]
    hedges: tuple[BoundOperator, ...] = ()
    height: float = 1.0

    @classmethod
    def from_call(
        cls,
        call: OperatorCall,
        registry: Registry,
        hedges: tuple[BoundOperator, ...] = (),
        height: float = 1.0,
    ) -> Self:
        """Return the shape of the resolved `call` in `registry`, scaled to `height`, then with `hedges`."""
        return cls(*bind_call(call, "membership", registry), hedges, height)

    @classmethod
    def from_term(cls, term: Term, registry: Registry | None = None) -> Self:
        """Return the shape of the unresolved `term`, from `registry` or else the installed plugins.

        An unknown shape or invalid parameters raise a `FuzzyDSLError`.
        """
        if term.shape is None:
            raise ValueError(f"the term `{term.name}` has no shape")
        registry = registry or get_default_registry()
        return cls.from_call(
            resolve_operator_call(term.shape, "membership", registry), registry, height=term.height
        )

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            degree = self.operator.call(x, *map(np.float64, self.parameters))
            if self.height != 1:
                degree = self.height * degree
            for hedge in self.hedges:
                degree = hedge.apply(degree)
        return np.broadcast_to(np.asarray(degree, dtype=float), np.shape(x))

    def get_corners(self) -> tuple[float, ...]:
        """Return the positions of possible peaks, kinks and discontinuities.

        Without the operator's `corners` fact, every parameter is a candidate.
        """
        corners = self.operator.facts.corners
        with np.errstate(over="ignore"):
            return tuple(map(float, corners(*self.parameters))) if corners else self.parameters

    def get_support(self) -> tuple[float, float]:
        """Return the bounds outside which the degree is known to be 0, which are infinite if unknown."""
        support = self.operator.facts.support
        if support is None or any(hedge.apply(np.zeros(1))[0] > 0 for hedge in self.hedges):
            return -np.inf, np.inf
        low, high = support(*self.parameters)
        return float(low), float(high)

    def sample_degrees(self, low: float, high: float) -> tuple[Array, Array]:
        """Return (x, degrees) on a uniform grid from `low` to `high`, plus the corners in that interval."""
        x = np.sort(np.concatenate([np.linspace(low, high, 257), np.clip(self.get_corners(), low, high)]))
        return x, self(x)

    def find_linear_breakpoints(self, low: float, high: float) -> Array | None:
        """Return the breakpoints from `low` to `high` if the shape is piecewise linear, or else None."""
        if self.operator.facts.corners is None:
            return _find_corners(self, low, high)
        corners = np.sort(np.clip([low, *self.get_corners(), high], low, high))
        widths = np.diff(corners)
        interior_points = corners[:-1, None] + widths[:, None] * np.array([0.02, 0.26, 0.5, 0.74, 0.98])
        ulp = np.spacing(max(abs(low), abs(high)))
        rounding_error = 8 * ulp / np.maximum(widths, ulp)[:, None]
        return corners if (np.abs(np.diff(self(interior_points), 2)) < 1e-13 + rounding_error).all() else None

    def find_point(self, value_range: tuple[float, float] | None) -> float | None:
        """Return the only position with a positive degree, or None if the support is not a single point.

        `value_range` is the range of the variable, which is sampled if the shape declares no `corners`.
        """
        corners = np.array(sorted(filter(np.isfinite, set(self.get_corners()))))
        midpoints = corners[:-1] / 2 + corners[1:] / 2
        neighbours = [np.nextafter(corners, direction) for direction in (-np.inf, np.inf)]
        # A step that is 0 at its corner is positive at one neighbour only, and everywhere beyond it.
        with np.errstate(all="ignore"):
            neighbours += [corners + sign * (1 + np.abs(corners)) for sign in (-1, 1)]
        grid = (
            np.linspace(*value_range, 257) if value_range and not self.operator.facts.corners else np.empty(0)
        )
        positions = np.concatenate([corners, midpoints, *neighbours, grid])
        support = set(positions[self(positions) > 0].tolist())
        return support.pop() if len(support) == 1 else None

    def compute_monotonicity(self, low: float, high: float) -> int:
        """Return 1 if the shape increases from `low` to `high`, -1 if it decreases, and otherwise 0."""
        differences = np.diff(self.sample_degrees(low, high)[1])
        return int((differences > 1e-12).any()) - int((differences < -1e-12).any())


def _find_corners(shape: TermShape, low: float, high: float) -> Array | None:
    """Bracket each kink of `shape` by grid refinement, and return both ends of each final bracket.

    The result is None if the shape is curved.
    """
    corners, brackets, sample_count = [np.array([low, high])], np.array([[low, high]]), 2049
    ulp = np.spacing(max(abs(low), abs(high)))
    while len(brackets):
        x = np.linspace(brackets[:, 0], brackets[:, 1], sample_count, axis=1)
        differences, step = np.diff(shape(x)), x[:, 1:2] - x[:, :1]
        tolerance = 1e-15 + 4 * np.abs(differences).max(axis=1, keepdims=True) * ulp / np.maximum(step, ulp)
        is_nonlinear = (np.abs(np.diff(differences)) > tolerance) & (step > 8 * ulp)
        if is_nonlinear.mean(axis=1).max() > 0.3:
            return None
        corners.append(brackets[~is_nonlinear.any(axis=1)].ravel())
        transitions = np.diff(np.pad(is_nonlinear, [(0, 0), (1, 1)]).astype(int))
        (rows, start_indices), (_, stop_indices) = np.nonzero(transitions > 0), np.nonzero(transitions < 0)
        brackets, sample_count = np.column_stack([x[rows, start_indices], x[rows, stop_indices + 1]]), 65
    return np.sort(np.concatenate(corners))


def make_even_triangles(low: float, high: float, count: int) -> list[OperatorCall]:
    """Return `count` evenly spaced triangles, of which the first peaks at `low` and the last at `high`."""
    step = (high - low) / (count - 1)
    peaks = [low - step, *(low + (high - low) * i / (count - 1) for i in range(count - 1)), high, high + step]
    return [
        OperatorCall(name=defaults.PARTITION_SHAPE, parameters=tuple(peaks[i : i + 3])) for i in range(count)
    ]
