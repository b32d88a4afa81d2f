"""Time evaluation and tuning against ferrifuzz and pyfuzzylite, on one thread, in one run."""

from timing import REFERENCE_DIRECTORY, measure_cpu_seconds, print_row  # isort: skip

import sys
import warnings

import numpy as np
import peers
import systems

import fuzzydsl

#: Each peer, and the resolution that its documentation uses.
PEERS = {"ferrifuzz": (peers.build_ferrifuzz, 200), "pyfuzzylite": (peers.build_pyfuzzylite, 100)}
#: A peer that is still less accurate than 1e-6 of the range at the last of these is timed there.
RESOLUTIONS = (100, 200, 400, 800, 1600, 3200)

PLUGIN_SYSTEM = systems.make_grid(2, 7, operators="tnorm = product")


def sample_inputs(system, row_count):
    """Return `row_count` uniform random values for each input of `system`."""
    rng = np.random.default_rng(1)
    return {variable.name: rng.uniform(*variable.range, row_count) for variable in system.inputs}


def time_per_row(evaluate_batch, system, batch_sizes):
    """Return the nanoseconds per row of `evaluate_batch` on `system`, at the best of `batch_sizes`."""
    return min(
        1e9 * measure_cpu_seconds(lambda rows=sample_inputs(system, size): evaluate_batch(rows)) / size  # noqa: B008
        for size in batch_sizes
    )


def time_per_call(function, system, row_count, unpack_arguments):
    """Return the nanoseconds per call of `function`, over `row_count` rows of inputs of `system`.

    If `unpack_arguments`, each input is a separate argument.
    """
    rows = np.column_stack(list(sample_inputs(system, row_count).values())).tolist()
    evaluate_rows = (
        (lambda: [function(*row) for row in rows])
        if unpack_arguments
        else (lambda: [function(row) for row in rows])
    )
    return 1e9 * measure_cpu_seconds(evaluate_rows) / row_count


def build_at_equal_accuracy(build_peer, system):
    """Return `build_peer` of `system` at the first resolution whose error is within 1e-6 of the range."""
    rows, [output] = sample_inputs(system, 50), system.outputs
    expected = system.evaluate(rows)[output.name]
    for resolution in RESOLUTIONS:
        peer = build_peer(system, resolution)
        if peer is None or np.nanmax(np.abs(peer[0](rows) - expected)) <= 1e-6 * np.ptp(output.range):
            break
    return peer


def compare_with_peers(name, system, equal_accuracy):
    """Print the timings of `system` as row `name`. Peers use their defaults unless `equal_accuracy`."""
    peer_functions = [
        build_at_equal_accuracy(build_peer, system)
        if equal_accuracy
        else build_peer(system, default_resolution)
        for build_peer, default_resolution in PEERS.values()
    ]
    peer_batch_times = [
        time_per_row(peer[0], system, (200, 2000)) if peer else np.inf for peer in peer_functions
    ]
    peer_call_times = [
        time_per_call(peer[1], system, row_count, False)
        for peer, row_count in zip(peer_functions, (500, 3), strict=True)
        if peer
    ]
    batch_time, call_time = (
        time_per_row(system.evaluate, system, [100_000]),
        time_per_call(system.as_function(), system, 20_000, True),
    )
    print_row(
        name,
        batch_time,
        *peer_batch_times,
        min(peer_batch_times) / batch_time,
        call_time,
        min(peer_call_times),
        min(peer_call_times) / call_time,
    )


def benchmark_evaluation():
    print_row("ns a row", "batch", *PEERS, "ratio", "one call", "best peer", "ratio")
    for path in sorted(REFERENCE_DIRECTORY.glob("speed/*.fll")):
        compare_with_peers(path.stem, fuzzydsl.load(path), equal_accuracy=False)
    for name, text in systems.GENERATED_RULE_BASES.items():
        compare_with_peers(name, fuzzydsl.parse(text), equal_accuracy=True)


def benchmark_plugins():
    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_tnorms(self):
            return {"times": lambda a, b: a * b}

    builtin_system = fuzzydsl.parse(PLUGIN_SYSTEM)
    plugin_system = fuzzydsl.parse(
        PLUGIN_SYSTEM.replace("product", "times"), registry=fuzzydsl.Registry([Plugin()])
    )
    times = [time_per_row(system.evaluate, system, [1_000_000]) for system in (plugin_system, builtin_system)]
    print_row("ns a row", "plugin", "built-in", "ratio")
    print_row("a t-norm from a plugin", *times, times[0] / times[1])


def benchmark_tuning():
    system = fuzzydsl.parse(systems.make_grid(4, 6, consequent_kind="constants", operators="tnorm = product"))
    table = sample_inputs(system, 141)
    peer_seconds = time_per_row(peers.build_ferrifuzz(system, 200)[0], system, [2000]) * 1e-9 * 141 * 50 * 500
    table["y"] = np.sin(3 * table["x0"]) * table["x1"] + (table["x2"] - table["x3"]) ** 2 / 2
    print_row("seconds, 1,296 rules", "tuning", "ferrifuzz", "ratio")
    for name, only in (("terms, as the paper does", "terms"), ("terms and constants", "")):
        config = {"tune": {"only": only, "holdout": 0, "patience": 0}}
        tuning_seconds = measure_cpu_seconds(lambda config=config: fuzzydsl.tune(system, table, config))
        print_row(name, tuning_seconds, peer_seconds, peer_seconds / tuning_seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in (benchmark_evaluation, benchmark_plugins, benchmark_tuning):
        if section.__name__.removeprefix("benchmark_") in sys.argv[1:] or len(sys.argv) == 1:
            section()
            print()
