"""A brute-force evaluator that shares no code with the engine, and random systems to compare them on."""

import itertools
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

SHAPES = {
    "triangle": lambda x, a, b, c: np.interp(x, [a, b, c], [0, 1, 0]),
    "trapezoid": lambda x, a, b, c, d: np.interp(x, [a, b, c, d], [0, 1, 1, 0]),
    "gaussian": lambda x, centre, sigma: np.exp(-((x - centre) ** 2) / (2 * sigma**2)),
    "bell": lambda x, centre, width, slope: 1 / (1 + (((x - centre) / width) ** 2) ** slope),
}
NORMS = {
    "minimum": np.minimum,
    "product": np.multiply,
    "lukasiewicz": lambda a, b: np.maximum(a + b - 1, 0),
    "einstein": lambda a, b: a * b / (2 - (a + b - a * b)),
    "hamacher": lambda a, b: a * b / np.where(a + b > 0, a + b - a * b, 1),
    "maximum": np.maximum,
    "sum": np.add,
    "probabilistic_sum": lambda a, b: a + b - a * b,
    "bounded_sum": lambda a, b: np.minimum(a + b, 1),
}
MODIFIERS = {"": lambda d: d, "very": np.square, "somewhat": np.sqrt, "NOT": lambda d: 1 - d}


@dataclass
class ReferenceSystem:
    """A system with inputs x0, x1, ... and the output y.

    A condition is (variable, modifier, term), or ("AND" | "OR" | "NOT", conditions). A conclusion is
    (modifier, term) or a list of coefficients, the constant first.
    """

    ranges: dict
    terms: dict
    rules: list
    operators: dict = field(default_factory=dict)

    def to_text(self):
        lines = [f"USE {kind} = {name}" for kind, name in self.operators.items()]
        for name, (low, high) in self.ranges.items():
            lines.append(f"{'OUTPUT' if name == 'y' else 'INPUT'} {name} [{low}, {high}]")
            lines += [
                f"  t{i} = {shape}{tuple(parameters)}"
                for i, (shape, parameters) in enumerate(self.terms[name])
            ]
        for condition, consequent, weight in self.rules:
            if isinstance(consequent, list):
                consequent_text = f"= {consequent[0]}" + "".join(
                    f" + {coefficient} * x{i}" for i, coefficient in enumerate(consequent[1:])
                )
            else:
                consequent_text = f"IS {consequent[0]} t{consequent[1]}"
            lines.append(f"IF {_format_condition(condition)} THEN y {consequent_text} WITH {weight}")
        return "\n".join(lines)

    def sample_inputs(self, rng, row_count):
        return {
            name: rng.uniform(*value_range, row_count)
            for name, value_range in self.ranges.items()
            if name != "y"
        }

    def evaluate(self, rows, point_count=200_000):
        return np.array(
            [
                self._evaluate_row(dict(zip(rows, row, strict=True)), point_count)
                for row in zip(*rows.values(), strict=True)
            ]
        )

    def _compute_degree(self, name, modifier, term, x):
        shape, parameters = self.terms[name][term]
        return MODIFIERS[modifier](SHAPES[shape](x, *parameters))

    def _evaluate_condition(self, condition, row):
        if len(condition) == 3:
            return self._compute_degree(*condition, row[condition[0]])
        connective, operands = condition
        degrees = [self._evaluate_condition(operand, row) for operand in operands]
        norm = (
            self.operators.get("tnorm", "minimum")
            if connective == "AND"
            else self.operators.get("snorm", "maximum")
        )
        return 1 - degrees[0] if connective == "NOT" else reduce(NORMS[norm], degrees)

    def _evaluate_row(self, row, point_count):
        fired_rules = [
            (rule_strength, consequent)
            for condition, consequent, weight in self.rules
            if (rule_strength := weight * self._evaluate_condition(condition, row)) > 0
        ]
        if not fired_rules:
            return np.nan
        if isinstance(fired_rules[0][1], list):
            values = [
                np.dot(consequent, [1, *row.values()][: len(consequent)]) for _, consequent in fired_rules
            ]
            return np.average(values, weights=[strength for strength, _ in fired_rules])
        low, high = self.ranges["y"]
        step = (high - low) / point_count
        x, degree = low + step * (np.arange(point_count) + 0.5), np.zeros(point_count)
        sets = {
            consequent: self._compute_degree("y", *consequent, x)
            for consequent in {consequent for _, consequent in fired_rules}
        }
        for strength, consequent in fired_rules:
            implied = NORMS[self.operators.get("implication", "minimum")](strength, sets[consequent])
            degree = NORMS[self.operators.get("aggregation", "maximum")](degree, implied)
        return (
            _defuzzify(self.operators.get("defuzzifier", "centroid"), x, degree, step)
            if degree.any()
            else np.nan
        )


def _defuzzify(name, x, degree, step):
    if name == "centroid":
        return np.average(x, weights=degree)
    if name == "bisector":
        return np.interp(degree.sum() / 2, np.cumsum(degree), x + step / 2)
    maxima = x[degree >= degree.max() * (1 - 1e-13)]
    return {
        "mean_of_maxima": maxima.mean(),
        "smallest_of_maxima": maxima[0],
        "largest_of_maxima": maxima[-1],
    }[name]


def _format_condition(condition):
    if len(condition) == 3:
        return "{} IS {} t{}".format(*condition)
    connective, operands = condition
    return (
        f"NOT ({_format_condition(operands[0])})"
        if connective == "NOT"
        else f" {connective} ".join(f"({_format_condition(operand)})" for operand in operands)
    )


def make_random_term(rng, low, high, shapes):
    shape, width = str(rng.choice(shapes)), high - low
    centre, spread = rng.uniform(low, high), width * rng.uniform(0.15, 0.6)
    parameters = {
        "triangle": centre + spread * np.array([-rng.uniform(0.3, 1), 0, rng.uniform(0.3, 1)]),
        "trapezoid": centre + spread * np.array([-1, -rng.uniform(0, 0.5), rng.uniform(0, 0.5), 1]),
        "gaussian": [centre, spread / 4],
        "bell": [centre, spread / 2, rng.uniform(1, 3)],
    }[shape]
    return shape, list(map(float, parameters))


def make_random_system(
    rng, shapes=("triangle", "trapezoid"), modifiers=("",), coefficient_count=0, **operators
):
    """Return a system with overlapping terms on random ranges, and rules with nested conditions."""
    lows = {name: float(rng.uniform(-50, 20)) for name in ("x0", "x1", "x2", "y")}
    ranges = {name: (low, low + float(rng.uniform(1, 60))) for name, low in lows.items()}
    terms = {name: [make_random_term(rng, *ranges[name], shapes) for _ in range(4)] for name in ranges}

    def make_condition(depth):
        if depth == 0 or rng.random() < 0.3:
            return f"x{rng.integers(3)}", str(rng.choice(["", "", "very", "NOT"])), int(rng.integers(4))
        connective = str(rng.choice(["AND", "AND", "OR", "NOT"]))
        return connective, [make_condition(depth - 1) for _ in range(1 if connective == "NOT" else 2)]

    def make_consequent():
        return (
            rng.normal(size=coefficient_count).tolist()
            if coefficient_count
            else (str(rng.choice(modifiers)), int(rng.integers(4)))
        )

    return ReferenceSystem(
        ranges,
        terms,
        [(make_condition(2), make_consequent(), round(rng.uniform(0.3, 1), 2)) for _ in range(7)],
        operators,
    )


def make_grid_system(rng, input_count, term_count, *, has_constants, kept_fraction=1.0, **operators):
    """Return a grid of rules on jittered triangles, with `kept_fraction` of its cells and 3 duplicates."""
    ranges = dict.fromkeys([*(f"x{i}" for i in range(input_count)), "y"], (-1.0, 1.0))
    peaks, step = np.linspace(-1, 1, term_count), 2 / (term_count - 1)
    shapes = {
        name: [
            ("triangle", (peak + step * np.array([-1, 0, 1]) * rng.uniform(0.9, 1.1)).tolist())
            for peak in peaks
        ]
        for name in ranges
    }
    rules = [
        (
            ("AND", [(f"x{i}", "", term) for i, term in enumerate(cell)]),
            [float(rng.normal())] if has_constants else ("", int(rng.integers(term_count))),
            round(rng.uniform(0.3, 1), 2),
        )
        for cell in itertools.product(range(term_count), repeat=input_count)
        if rng.random() < kept_fraction
    ]
    return ReferenceSystem(ranges, shapes, rules + rules[:3], operators)
