"""Time every command on a small and a large input: from a cold and a warm start, and in process.

    python benchmarks/features.py [PART OF A JOB'S NAME ...]

A cold start has an empty compile cache, like the first run after installation. "Python" is the same command
in a process that has already run it. Memory is the peak of the warm command.
"""

from timing import ROOT, measure_cpu_seconds, print_row  # isort: skip

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import systems

from fuzzydsl.cli.main import run_cli

CHAINED_RULES = """
INPUT x0 [0, 1] TERMS a, b, c  INPUT x1 [0, 1] TERMS a, b, c  INPUT x2 [0, 1] TERMS a, b, c
LET pace [-1, 1] = change(x2) DEFAULT 0 TERMS a, b, c
LET middle [0, 1] TERMS a, b, c
OUTPUT y [0, 1] a = z_shape(0, 0.5) b = bell(0.5, 0.2, 2) c = s_shape(0.5, 1)
IF x0 IS very a OR x1 IS a THEN middle IS a  IF x0 IS b THEN middle IS b
IF x0 IS somewhat c THEN middle IS c  IF middle IS a THEN y IS a
IF middle IS b OR pace IS NOT b THEN y IS very b  IF middle IS c THEN y IS c
"""

JOBS = {
    "eval, one row": "eval small.fuzzy x0=0.3 x1=0.8",
    "eval, 300 rows": "eval small.fuzzy small.csv -o out.csv",
    "eval, 300 rows of Excel": "eval small.fuzzy small.xlsx -o out.xlsx",
    "eval, 1M rows": "eval small.fuzzy large.csv -o out.csv",
    "eval, 1M rows of Parquet": "eval small.fuzzy large.parquet -o out.parquet",
    "eval, 1M rows, chained and smooth": "eval chained.fuzzy large.parquet -o out.parquet",
    "eval, one row, 15,625 rules": "eval large.fuzzy x0=.1 x1=.2 x2=.3 x3=.4 x4=.5 x5=.6",
    "check, 25 rules": "check small.fuzzy",
    "check, 15,625 rules": "check large.fuzzy",
    "explain, 25 rules": "explain small.fuzzy x0=0.3 x1=0.8",
    "fmt, 25 rules": "fmt small.fuzzy",
    "fmt, 15,625 rules": "fmt large.fuzzy",
    "convert, 25 rules": "convert small.fuzzy out.fis",
    "convert, 15,625 rules": "convert large.fuzzy out.fll",
    "plot, 25 rules": "plot small.fuzzy --kind surface -o out.png",
    "report, 25 rules": "report small.fuzzy -o out.html",
    "report, 15,625 rules": "report large.fuzzy -o out.html",
    "tune, 300 rows": "tune small.fuzzy small.csv -o out.fuzzy",
    "tune, 300 rows, smooth sets": "tune smooth.fuzzy small.csv -o out.fuzzy",
    "tune, 20,000 rows": "tune small.fuzzy medium.csv -o out.fuzzy --set optimiser.generations=100",
    "adapt, 300 rows": "adapt small.fuzzy small.csv -o out.fuzzy",
    "fit, 300 rows": "fit small.csv --target y -o out.fuzzy",
    "fit, 20,000 rows": "fit medium.csv --target y -o out.fuzzy",
    "fit, gmdh, 300 rows": "fit small.csv --target y --method gmdh -o out.fuzzy",
    "fit, anfis, 300 rows": "fit small.csv --target y --method anfis -o out.fuzzy",
    "impute, 300 rows": "impute small_missing.csv -o out.csv",
    "impute, 20,000 rows": "impute medium_missing.csv -o out.csv",
    "forecast, 203 quarters": "forecast macro.csv --target unemp --time year,quarter --horizon 4",
    "models add": "models add small small.fuzzy --library models.db",
}


def make_inputs():
    """Write the rule files and tables that `JOBS` read to the working directory."""
    texts = {
        "small": systems.make_grid(2, 5),
        "smooth": systems.make_grid(2, 5, "gaussian"),
        "large": systems.make_grid(6, 5),
    }
    for name, text in (texts | {"chained": CHAINED_RULES}).items():
        Path(f"{name}.fuzzy").write_text(text)
    Path("macro.csv").write_bytes((ROOT / "examples/macro/us_macro.csv").read_bytes())
    rng = np.random.default_rng(0)
    for name, row_count in (("small", 300), ("medium", 20_000), ("large", 1_000_000)):
        x = rng.random((6, row_count))
        cells = np.vstack(
            [x, x[0] * x[1] + 0.2 * np.sin(5 * x[2]) ** 2 + rng.normal(0, 0.02, row_count)]
        ).round(4)
        names = [*(f"x{i}" for i in range(6)), "y"]
        frame = pl.DataFrame(cells.T, names)
        frame.write_csv(f"{name}.csv")
        if name == "large":
            frame.write_parquet("large.parquet")
        else:
            masked_cells = np.where(rng.random(cells.shape) < 0.1, np.nan, cells)
            pl.DataFrame(masked_cells.T, names).fill_nan(None).write_csv(f"{name}_missing.csv")
    pl.read_csv("small.csv").write_excel("small.xlsx")


def measure_subprocess(arguments, cache_directory):
    """Return the CPU seconds and peak megabytes of the command `arguments`, using `cache_directory`."""
    # A child inherits its parent's peak memory, so a small intermediate process starts the command.
    monitor_script = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True)"
    )
    monitor_script += (
        "; u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1e3)"
    )
    command = [sys.executable, "-c", monitor_script, sys.executable, "-m", "fuzzydsl", *arguments]
    completed = subprocess.run(
        command, env=os.environ | {"NUMBA_CACHE_DIR": cache_directory}, check=True, stdout=subprocess.PIPE
    )
    return map(float, completed.stdout.split())


def run_in_process(arguments):
    """Run the command `arguments` in this process, discarding its output."""
    with (
        open(os.devnull, "w") as null_output,
        contextlib.redirect_stdout(null_output),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        assert run_cli(arguments) == 0


def main():
    print_row("processor seconds", "cold", "warm", "Python", "peak MB", label_width=36)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        make_inputs()
        for name, command in JOBS.items():
            if any(part in name for part in sys.argv[1:] or [""]):
                arguments, cache_directory = (
                    [*command.split(), "--jobs", "1"],
                    tempfile.mkdtemp(dir=directory),
                )
                (cold_seconds, _), (warm_seconds, peak_megabytes) = (
                    measure_subprocess(arguments, cache_directory),
                    measure_subprocess(arguments, cache_directory),
                )
                print_row(
                    name,
                    cold_seconds,
                    warm_seconds,
                    measure_cpu_seconds(lambda arguments=arguments: run_in_process(arguments), 1),
                    peak_megabytes,
                    label_width=36,
                )


if __name__ == "__main__":
    main()
