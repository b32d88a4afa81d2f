"""Defuzzification by dense sampling. It shares the operators with the engine, and none of its integration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fuzzydsl
from fuzzydsl.plugins.registry import get_default_registry

REGISTRY = get_default_registry()
LOW, HIGH = -20.0, 80.0
#: Each shape's parameters, for a term of about width `w` around `c`.
SHAPE_PARAMETERS = {
    "triangle": lambda c, w: (c - w / 3, c, c + 2 * w / 3),
    "trapezoid": lambda c, w: (c - w / 2, c - w / 5, c + w / 9, c + w / 2),
    "rectangle": lambda c, w: (c - w / 2, c + w / 2),
    "ramp": lambda c, w: (c + w / 2, c - w / 2),
    "points": lambda c, w: (c - w / 2, 0, c - w / 4, 0.9, c, 0.2, c + w / 5, 1, c + w / 2, 0),
    "gaussian": lambda c, w: (c, w / 6),
    "gaussian2": lambda c, w: (c - w / 9, w / 8, c + w / 9, w / 5),
    "bell": lambda c, w: (c, w / 4, 1.5),
    "sigmoid": lambda c, w: (c, 10 / w),
    "s_shape": lambda c, w: (c - w / 2, c + w / 2),
    "z_shape": lambda c, w: (c - w / 2, c + w / 2),
    "pi_shape": lambda c, w: (c - w / 2, c - w / 5, c + w / 9, c + w / 2),
    "cosine": lambda c, w: (c, w),
    "spike": lambda c, w: (c, w),
    "concave": lambda c, w: (c - w / 2, c + w / 2),
    "arc": lambda c, w: (c + w / 2, c - w / 2),
    "semi_ellipse": lambda c, w: (c - w / 2, c + w / 2),
    "sigmoid_product": lambda c, w: (c - w / 4, 20 / w, c + w / 4, -12 / w),
    "sigmoid_difference": lambda c, w: (c - w / 4, 20 / w, c + w / 4, 12 / w),
    "sigmoid_excess": lambda c, w: (c - w / 4, 12 / w, c + w / 4, 20 / w),
}
HEDGES = ("", "NOT", *REGISTRY["hedge"])
MAXIMA = ("mean_of_maxima", "smallest_of_maxima", "largest_of_maxima")
DEFUZZIFIERS = ("centroid", "bisector", *MAXIMA)
DISCONTINUOUS_NORMS = {"drastic", "nilpotent", "drastic_sum", "nilpotent_sum"}


@dataclass
class ConcludedSet:
    shape: str
    centre: float
    width: float
    level: float
    hedge: str = ""

    @property
    def parameters(self):
        return tuple(map(float, SHAPE_PARAMETERS[self.shape](self.centre, self.width)))

    def compute_degrees(self, x):
        degrees = REGISTRY["membership"][self.shape].function(x, *self.parameters)
        if self.hedge == "NOT":
            return 1 - degrees
        return REGISTRY["hedge"][self.hedge].function(degrees) if self.hedge else degrees

    def make_grid(self, point_count):
        """Return points that are dense around the term, and denser still at its corners."""
        corners = np.array(REGISTRY["membership"][self.shape].facts.corners(*self.parameters))
        offsets = self.width * np.geomspace(1e-10, 1e-2, point_count // 50)
        neighbourhood = self.centre + self.width / 2 * np.sinh(np.linspace(-4, 4, point_count))
        return np.concatenate([neighbourhood, corners, np.add.outer(corners, [offsets, -offsets]).ravel()])


@dataclass
class DenseReference:
    sets: list[ConcludedSet]
    implication: str = "minimum"
    aggregation: str = "maximum"
    point_count: int = 40_000

    def evaluate_engine(self, defuzzifier, row_count=1):
        """Return the engine's result for the last of `row_count` rows, which has the levels of `sets`."""
        lines = [
            f"USE implication = {self.implication}, aggregation = {self.aggregation}",
            "INPUT x [0, 1] on = ramp(0, 1)",
            f"USE defuzzifier = {defuzzifier} OUTPUT y [{LOW}, {HIGH}]",
            *(f"t{i} = {term.shape}{term.parameters}" for i, term in enumerate(self.sets)),
            *(
                f"IF x IS on THEN y IS {term.hedge} t{i} WITH {term.level}"
                for i, term in enumerate(self.sets)
            ),
        ]
        x = np.arange(1, row_count + 1) / row_count
        return fuzzydsl.parse("\n".join(lines)).evaluate({"x": x})["y"][-1]

    def compute_degrees(self, x):
        total = np.zeros_like(x)
        with np.errstate(all="ignore"):
            for term in self.sets:
                implied = REGISTRY["tnorm"][self.implication].function(term.level, term.compute_degrees(x))
                total = REGISTRY["snorm"][self.aggregation].function(total, implied)
        return total

    @cached_property
    def grid(self):
        parts = [term.make_grid(self.point_count) for term in self.sets]
        return np.unique(
            np.clip(np.concatenate([np.linspace(LOW, HIGH, self.point_count), *parts]), LOW, HIGH)
        )

    @cached_property
    def cell_areas(self):
        return self.compute_degrees((self.grid[:-1] + self.grid[1:]) / 2) * np.diff(self.grid)

    @cached_property
    def peak_samples(self):
        """The grid and its degrees, with more points around each high local maximum."""
        x, degrees = self.grid, self.compute_degrees(self.grid)
        for _ in range(8):
            padded = np.pad(degrees, 1)
            higher, lower = np.maximum(padded[:-2], padded[2:]), np.minimum(padded[:-2], padded[2:])
            is_peak = (degrees >= higher) & (degrees * (1 - 1e-14) > lower) & (degrees > 0.99 * degrees.max())
            # Rounding noise on a plateau makes many local maxima, which each pass would multiply.
            peaks = np.flatnonzero(is_peak)
            peaks = peaks[np.argsort(-degrees[peaks])[:100]]
            added = np.linspace(x[np.maximum(peaks - 1, 0)], x[np.minimum(peaks + 1, len(x) - 1)], 64).ravel()
            x, order = np.unique(np.append(x, added), return_index=True)
            degrees = np.append(degrees, self.compute_degrees(added))[order]
        return x, degrees

    def find_maxima(self, tie_tolerance):
        """Return the (start, end) intervals where the set is within `tie_tolerance` of its maximum."""
        x, degrees = self.peak_samples
        threshold = degrees.max() * (1 - tie_tolerance)
        edges = np.flatnonzero(np.diff(np.pad(degrees >= threshold, 1))).reshape(-1, 2)
        inside, outside = x[edges - [0, 1]], x[np.clip(edges - [1, 0], 0, len(x) - 1)]
        for _ in range(30):
            middle = (inside + outside) / 2
            is_inside = self.compute_degrees(middle) >= threshold
            inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
        return inside

    def compute_bounds(self, defuzzifier):
        """Return the lowest and highest correct result. They differ where rounding decides what is a tie."""
        if not self.cell_areas.any():
            return np.nan, np.nan
        if defuzzifier == "centroid":
            return (np.average((self.grid[:-1] + self.grid[1:]) / 2, weights=self.cell_areas),) * 2
        if defuzzifier == "bisector":
            cumulative = np.append(0, np.cumsum(self.cell_areas)) / self.cell_areas.sum()
            return tuple(np.interp([0.5 - 1e-9, 0.5 + 1e-9], cumulative, self.grid))
        loose, strict = self.find_maxima(2e-12), self.find_maxima(1e-14)
        is_sharp = loose.shape == strict.shape and np.abs(loose - strict).max() < 1e-6 * (HIGH - LOW)
        if not is_sharp:
            return loose.min(), loose.max()
        lengths = np.diff(strict).ravel()
        is_plateau = lengths > 100 * np.abs(loose - strict).max(axis=1) + 1e-9 * (HIGH - LOW)
        mean = np.average(strict.mean(axis=1), weights=lengths * is_plateau if is_plateau.any() else None)
        results = {
            "smallest_of_maxima": strict.min(),
            "largest_of_maxima": strict.max(),
            "mean_of_maxima": mean,
        }
        return (results[defuzzifier],) * 2

    def measure_error(self, defuzzifier):
        """Return the engine's error as a fraction of the range. It is infinite if only one result is NaN."""
        actual, (lowest, highest) = self.evaluate_engine(defuzzifier), self.compute_bounds(defuzzifier)
        if np.isnan(actual) or np.isnan(lowest):
            return 0.0 if np.isnan(actual) == np.isnan(lowest) else np.inf
        return max(lowest - actual, actual - highest, 0.0) / (HIGH - LOW)

    def get_documented_bound(self, defuzzifier):
        """Return the error that docs/language.md allows, as a fraction of the range."""
        if {self.implication, self.aggregation} & DISCONTINUOUS_NORMS:
            return 1e-2 if self.implication == "drastic" else 1e-3
        if defuzzifier not in MAXIMA and self.implication in ("lukasiewicz", "yager"):
            return 1e-6 / min(term.level for term in self.sets)
        return 1e-6

    def check_engine(self, defuzzifier):
        assert self.measure_error(defuzzifier) < self.get_documented_bound(defuzzifier), (defuzzifier, self)


def make_random_sets(rng, set_count, shapes=tuple(SHAPE_PARAMETERS), hedges=HEDGES, widths=(0.1, 2, 30, 60)):
    """Return `count` sets with random shapes, hedges, positions and levels."""
    return [
        ConcludedSet(
            shape=str(rng.choice(shapes)),
            centre=float(rng.uniform(LOW, HIGH)),
            width=float(rng.choice(widths) * rng.uniform(1, 1.3)),
            level=float(rng.choice([1, 0.5, 0.75, *rng.uniform(0.02, 1, 5)])),
            hedge=str(rng.choice(hedges)),
        )
        for _ in range(set_count)
    ]
