"""Time `check`, `fmt` and `explain` against loading the same file."""

from timing import measure_cpu_seconds, print_row  # isort: skip

import itertools

import numpy as np
import systems

import fuzzydsl
from fuzzydsl.analysis.formatting import format_text


def make_random_rules(input_count, term_count, clause_count, rule_count):
    """Return `rule_count` random rules of `clause_count` clauses.

    There are `input_count` inputs of `term_count` terms. The coverage search is slowest near the rule count
    that just covers the input space.
    """
    rng, names = np.random.default_rng(0), ", ".join(f"t{i}" for i in range(term_count))
    lines = [f"INPUT x{i} [0, 1] TERMS {names}" for i in range(input_count)] + [
        f"OUTPUT y [0, 1] TERMS {names}"
    ]
    for _ in range(rule_count):
        input_indices = sorted(rng.choice(input_count, clause_count, replace=False))
        condition = " AND ".join(f"x{i} IS t{rng.integers(term_count)}" for i in input_indices)
        lines.append(f"IF {condition} THEN y IS t{rng.integers(term_count)}")
    return "\n".join(lines)


def make_tree_rules(input_count, rule_count):
    """Return the `rule_count` leaves of a random tree on `input_count` inputs, with soft thresholds."""
    rng, terms = np.random.default_rng(0), [[] for _ in range(input_count)]
    leaves = [([], np.zeros(input_count), np.ones(input_count))]
    for split_index in range(rule_count - 1):
        (path, low, high), i = leaves.pop(0), rng.integers(input_count)
        threshold, half_width = low[i] + rng.uniform(0.3, 0.7) * (high[i] - low[i]), 0.05 * (high[i] - low[i])
        terms[i] += [f"under{split_index} = ramp({threshold + half_width}, {threshold - half_width})"]
        terms[i] += [f"over{split_index} = ramp({threshold - half_width}, {threshold + half_width})"]
        is_split_input = np.arange(input_count) == i
        leaves.append(
            ([*path, f"x{i} IS under{split_index}"], low, np.where(is_split_input, threshold, high))
        )
        leaves.append(([*path, f"x{i} IS over{split_index}"], np.where(is_split_input, threshold, low), high))
    lines = [f"INPUT x{i} [0, 1] " + "\n".join(input_terms) for i, input_terms in enumerate(terms)] + [
        "OUTPUT y"
    ]
    return "\n".join(lines + [f"IF {' AND '.join(path)} THEN y = {rng.random():.4f}" for path, *_ in leaves])


def drop_every_nth_rule(text, step):
    """Return `text` without the rules on every line whose index is a multiple of `step`."""
    lines = text.split("\n")
    return "\n".join(line for i, line in enumerate(lines) if i % step or not line.startswith("IF"))


CHECK_CASES = {
    "grid, 2,401 rules": systems.make_grid(4, 7),
    "the same with gaps": drop_every_nth_rule(systems.make_grid(4, 7), 97),
    "the same, Gaussian": systems.make_grid(4, 7, "gaussian"),
    "the same, linear conclusions": systems.make_grid(
        4, 7, consequent_kind="lines", operators="tnorm = product"
    ),
    "the same, Łukasiewicz": systems.make_grid(4, 7, operators="tnorm = lukasiewicz"),
    "the same, probabilistic sum": systems.make_grid(4, 7, operators="aggregation = probabilistic_sum"),
    "11 inputs, grid of 2,048": systems.make_grid(11, 2),
    "10 inputs, 2,400 at random": make_random_rules(10, 3, 5, 2400),
    "10 inputs of 5 terms, 2,400": make_random_rules(10, 5, 3, 2400),
    "10 inputs, tree of 2,400": make_tree_rules(10, 2400),
    "grid, 15,625 rules": systems.make_grid(6, 5),
}
EXPLAIN_CASES = {
    "625 constants": systems.make_grid(4, 5, consequent_kind="constants", operators="tnorm = product"),
    "625 sets": systems.make_grid(4, 5),
    "625 Gaussian lines": systems.make_grid(
        4, 5, "gaussian", consequent_kind="lines", operators="tnorm = product"
    ),
    "625 Gaussian sets, summed": systems.make_grid(4, 5, "gaussian", operators="aggregation = sum"),
    "15,625 sets": systems.make_grid(6, 5),
}


def time_check(label, text):
    load_seconds = measure_cpu_seconds(lambda: fuzzydsl.parse(text), repeat_count=2)
    uncached_systems = iter([fuzzydsl.parse(text) for _ in range(3)])
    check_seconds = measure_cpu_seconds(lambda: fuzzydsl.check(next(uncached_systems)), repeat_count=2)
    is_finished = all(
        diagnostic.code != "coverage-unfinished" for diagnostic in fuzzydsl.check(fuzzydsl.parse(text))
    )
    print_row(
        label, load_seconds, check_seconds, check_seconds / load_seconds, "yes" if is_finished else "no"
    )


def time_explain(label, text):
    rng, uncached_systems = np.random.default_rng(0), [fuzzydsl.parse(text) for _ in range(2)]
    rows = itertools.cycle([{v.name: rng.random() for v in uncached_systems[0].inputs} for _ in range(50)])
    first_seconds = measure_cpu_seconds(
        lambda unused=iter(uncached_systems): next(unused).explain(next(rows)),  # noqa: B008
        repeat_count=1,
    )
    repeat_seconds = (
        measure_cpu_seconds(lambda: [str(uncached_systems[0].explain(next(rows))) for _ in range(50)]) / 50
    )
    print_row(label, 1e3 * first_seconds, 1e3 * repeat_seconds)


def time_fmt(text):
    formatted = format_text(text)
    unformatted = formatted.replace(" THEN ", "  then ")
    print_row("fmt, 15,625 rules", "load, s", "tidy, s", "untidy, s")
    operations = (
        lambda: fuzzydsl.parse(text),
        lambda: format_text(formatted),
        lambda: format_text(unformatted),
    )
    print_row("", *(measure_cpu_seconds(operation, repeat_count=1) for operation in operations))


if __name__ == "__main__":
    print_row("check", "load, s", "check, s", "ratio", "finished")
    for case in CHECK_CASES.items():
        time_check(*case)
    print_row("explain", "first, ms", "again, ms")
    for case in EXPLAIN_CASES.items():
        time_explain(*case)
    time_fmt(systems.make_grid(6, 5))
