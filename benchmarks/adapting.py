"""Measure `adapt` on an accurate model: with five noisy rows, and with a hundred rows after a shift.

Errors are measured against the noise-free function at 2,000 test points. Harm is the largest error over three
noise levels and five samples, in standard deviations of the output. Recovery is the fraction of the error
caused by a shift that adaptation removes.
"""

from timing import ROOT, print_row  # isort: skip

import warnings

import numpy as np

import fuzzydsl

METHODS = ("self_organising", "anfis", "gmdh", "singleton")
NOISE_LEVEL = 0.1


def generate_models():
    """Yield the name and system of a written rule base, and of one learned by each of `METHODS`."""
    yield "tipper", fuzzydsl.load(ROOT / "examples/tipper.fuzzy")
    a, b, c, noise = np.random.default_rng(0).uniform(0, 10, (4, 300))
    table = {"a": a, "b": b, "c": c, "y": 10 + a + 5 * np.sin(b / 2) + a * c / 10 + noise / 10}
    for method in METHODS:
        yield method, fuzzydsl.fit(table, "y", {"method": method}).system


def measure_adaptation(system):
    """Return the formatted harm to `system`, and its recovery from each kind of shift."""
    output, shifted_input, rng = system.outputs[0].name, system.inputs[0], np.random.default_rng(1)

    def sample_inputs(row_count):
        return {variable.name: rng.uniform(*variable.range, row_count) for variable in system.inputs}

    def evaluate_original(x):
        return system.evaluate(x)[output]

    def normalise_input(x):
        return (x[shifted_input.name] - shifted_input.range[0]) / np.ptp(shifted_input.range)

    def compute_error(model, target_function):
        return (
            np.sqrt(np.mean((model.evaluate(test_inputs)[output] - target_function(test_inputs)) ** 2))
            / output_std
        )

    def adapt_to_sample(target_function, row_count, noise_level):
        x = sample_inputs(row_count)
        return fuzzydsl.adapt(
            system, x | {output: target_function(x) + rng.normal(0, noise_level * output_std, row_count)}
        ).system

    test_inputs = sample_inputs(2000)
    output_std = evaluate_original(test_inputs).std()
    shifts = [
        lambda x: evaluate_original(x) + output_std,
        lambda x: 1.4 * evaluate_original(x),
        lambda x: evaluate_original(x) - 2 * output_std * normalise_input(x),
        lambda x: evaluate_original(
            x | {shifted_input.name: x[shifted_input.name] + 0.2 * np.ptp(shifted_input.range)}
        ),
    ]
    degradation = max(
        compute_error(adapt_to_sample(evaluate_original, 5, noise_level), evaluate_original)
        for noise_level in (NOISE_LEVEL, 0.5, 2)
        for _ in range(5)
    )
    recoveries = (
        1
        - compute_error(adapt_to_sample(target_function, 100, NOISE_LEVEL), target_function)
        / compute_error(system, target_function)
        for target_function in shifts
    )
    return f"{degradation:.3f}", *(f"{recovery:.0%}" for recovery in recoveries)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fuzzydsl.FuzzyDSLWarning)
    print_row("model", "harm", "offset", "gain", "tilt", "input moved")
    for name, system in generate_models():
        print_row(name, *measure_adaptation(system))
