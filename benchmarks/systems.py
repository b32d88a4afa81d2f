"""Generated rule bases for the benchmarks."""

import itertools

import numpy as np


def make_grid(
    input_count,
    term_count,
    shape="triangle",
    spread=1.0,
    consequent_kind="sets",
    operators="",
    output_term_count=7,
):
    """Return the text of a complete grid of `input_count` inputs with `term_count` terms of `shape` each.

    `spread` scales the width of the terms, and `operators` is the content of a `USE` line. `consequent_kind`
    is "sets", with `output_term_count` terms, or "constants" or "lines".
    """
    rng, lines = np.random.default_rng(0), [f"USE {operators}"] if operators else []

    def declare_variable(role, name, count):
        lines.append(f"{role} {name} [0, 1]")
        for i, peak in enumerate(np.linspace(0, 1, count)):
            half_width = spread / (count - 1)
            parameters = (
                (peak - half_width, peak, peak + half_width)
                if shape != "gaussian"
                else (peak, 0.42 * half_width)
            )
            lines.append(f"  t{i} = {shape}({', '.join(f'{parameter:.6g}' for parameter in parameters)})")

    for i in range(input_count):
        declare_variable("INPUT", f"x{i}", term_count)
    declare_variable("OUTPUT", "y", output_term_count if consequent_kind == "sets" else 0)
    for term_indices in itertools.product(range(term_count), repeat=input_count):
        conclusion = {
            "sets": f"IS t{round(np.mean(term_indices) / (term_count - 1) * (output_term_count - 1))}",
            "constants": f"= {rng.random():.4f}",
            "lines": f"= {rng.random():.4f}"
            + "".join(f" + {rng.random():.4f} * x{i}" for i in range(input_count)),
        }[consequent_kind]
        lines.append(
            f"IF {' AND '.join(f'x{i} IS t{t}' for i, t in enumerate(term_indices))} THEN y {conclusion}"
        )
    return "\n".join(lines)


GENERATED_RULE_BASES = {
    "Gaussian terms, 49 rules": make_grid(2, 7, "gaussian"),
    "Gaussian terms, 9 rules": make_grid(2, 3, "gaussian", output_term_count=3),
    "heavy overlap, 49 rules": make_grid(2, 7, spread=3.3),
    "six inputs, 729 rules": make_grid(6, 3),
    "product implication, 9 rules": make_grid(2, 3, operators="implication = product", output_term_count=3),
    "Gaussian product, 25 rules": make_grid(
        2, 5, "gaussian", operators="tnorm = product, implication = product", output_term_count=5
    ),
    "probabilistic sum, 25 rules": make_grid(
        2, 5, operators="aggregation = probabilistic_sum", output_term_count=5
    ),
    "bisector, 49 rules": make_grid(2, 7, operators="defuzzifier = bisector"),
    "mean of maxima, 49 rules": make_grid(2, 7, operators="defuzzifier = mean_of_maxima"),
    "Gaussian Sugeno, 81 lines": make_grid(
        4, 3, "gaussian", consequent_kind="lines", operators="tnorm = product"
    ),
    "Gaussian Sugeno, 4 lines": make_grid(
        2, 2, "gaussian", consequent_kind="lines", operators="tnorm = product"
    ),
}
