"""Measure the two-core speedup of long jobs: `python benchmarks/scale.py [JOB ...]`, on an idle machine.

Each job's wall time is measured with `jobs` of 1 and of 2, including the start of any worker process. The
ceiling is the speedup of two independent busy loops run concurrently.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_row  # isort: skip

import numpy as np
from systems import make_grid

import fuzzydsl

RULES = make_grid(2, 5, "gaussian")


def generate_table(row_count, feature_count):
    """Return `row_count` rows of `feature_count` random features and a noisy nonlinear target `y`."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(feature_count, row_count))
    y = np.sin(5 * x[:12]).mean(axis=0) / 2 + x[0] * x[1] / 2 + rng.normal(0, 0.02, row_count)
    return {f"x{i}": column for i, column in enumerate(x)} | {"y": y}


def study(jobs, workload_scale):
    with tempfile.TemporaryDirectory() as directory:
        (rules := Path(directory, "grid.fuzzy")).write_text(make_grid(2, 5))
        config = {"jobs": jobs, "optimiser": {"generations": 1 + int(150 * workload_scale)}}
        plan = {
            "command": "tune",
            "rules": str(rules),
            "repeats": 1 + int(39 * workload_scale),
            "config": config,
        }
        return [summary.error for summary in fuzzydsl.study(plan, generate_table(1500, 2)).summaries]


def gmdh(jobs, workload_scale):
    config = {
        "jobs": jobs,
        "method": {"name": "gmdh", "max_factors": 3, "subsets": 5000},
        "fit": {"folds": 0},
    }
    return str(fuzzydsl.fit(generate_table(50 + int(2000 * workload_scale), 30), "y", config).system)


def validation(jobs, workload_scale):
    config = {
        "jobs": jobs,
        "method": {
            "name": "singleton",
            "holdout": 0,
            "optimiser": {"generations": 1 + int(1000 * workload_scale)},
        },
    }
    return str(fuzzydsl.fit(generate_table(3000, 3), "y", config).system)


def backtest(jobs, workload_scale):
    series = generate_table(300, 12)
    series["y"] = np.roll(series["y"], 1)
    result = fuzzydsl.forecast(series, "y", {"jobs": jobs}, horizon=4, backtest=1 + int(200 * workload_scale))
    return result.backtest.predicted.tolist()


def evaluate(jobs, workload_scale):
    system, rows = (
        fuzzydsl.parse(RULES),
        np.random.default_rng(0).uniform(size=(2, 10_000 + int(1e7 * workload_scale))),
    )
    return system.evaluate({"x0": rows[0], "x1": rows[1]}, jobs=jobs)["y"].tobytes()


def tune(jobs, workload_scale):
    config = {"jobs": jobs, "optimiser": {"generations": 1 + int(60 * workload_scale)}}
    return str(fuzzydsl.tune(fuzzydsl.parse(make_grid(2, 5)), generate_table(50_000, 2), config).system)


def measure_wall_time(function, *arguments):
    """Return the wall-clock seconds and the result of calling `function` with `arguments`."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def run_busy_loops(process_count):
    """Run a CPU-bound loop in each of `process_count` concurrent processes."""
    for process in [
        subprocess.Popen([sys.executable, "-c", "sum(range(10**8))"]) for _ in range(process_count)
    ]:
        process.wait()


def main():
    print_row("job", "1 core, s", "2 cores, s", "gain", "same result")
    serial_seconds, parallel_seconds = (
        2 * measure_wall_time(run_busy_loops, 1)[0],
        measure_wall_time(run_busy_loops, 2)[0],
    )
    print_row("the machine's ceiling", serial_seconds, parallel_seconds, serial_seconds / parallel_seconds)
    for job in (study, gmdh, validation, backtest, evaluate, tune):
        if job.__name__ in (sys.argv[1:] or [job.__name__]):
            job(1, 0)  # Warm-up: imports and compilation.
            (serial_seconds, serial_result), (parallel_seconds, parallel_result) = (
                measure_wall_time(job, 1, 1),
                measure_wall_time(job, 2, 1),
            )
            print_row(
                job.__name__,
                serial_seconds,
                parallel_seconds,
                serial_seconds / parallel_seconds,
                "yes" if serial_result == parallel_result else "NO",
            )


if __name__ == "__main__":
    main()
