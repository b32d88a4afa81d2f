"""Time batch evaluation of other tools' rule files against pyfuzzylite and C++ fuzzylite.

    python benchmarks/formats.py [PART OF A FILE'S NAME ...]

The peers run an FLL file unchanged. Other formats are exported to FLL at fuzzylite's default resolution of
100 samples, whereas fuzzydsl integrates exactly. pyfuzzylite gets whole arrays, and the C++ program times its
own loop.
"""

from timing import REFERENCE_DIRECTORY, measure_cpu_seconds, print_row  # isort: skip

import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import fuzzylite
import numpy as np

import fuzzydsl

FUZZYDSL_ROW_COUNT, PYTHON_ROW_COUNT, CPP_ROW_COUNT = 100_000, 4_000, 200
#: The C++ program reads the wall clock. Among many short runs, some are not interrupted.
CPP_RUN_COUNT = 20


def convert_to_fll(path, system, output_path):
    """Return `path` if the peers can read it, or else `output_path`, to which `system` is exported.

    Features that FLL cannot express are replaced by their closest equivalent.
    """
    if path.suffix == ".fll" and "accumulation:" not in path.read_text():  # Version 5 syntax.
        return path
    try:
        system.save(output_path)
    except fuzzydsl.FuzzyDSLError:
        text = re.sub(r"(THEN \S+ IS) NOT", r"\1", str(system)).replace("extremely", "indeed")
        fuzzydsl.parse(text.replace("aggregation = maximum", "aggregation = sum")).save(output_path)
    output_path.write_text(re.sub(r"(defuzzifier: \w+) \d+", r"\1 100", output_path.read_text()))
    return output_path


def time_pyfuzzylite(fll_path, rows):
    """Return the seconds per row of pyfuzzylite on `fll_path`. `rows` is (input_count, row_count)."""
    engine = fuzzylite.FllImporter().from_file(fll_path)

    def evaluate_batch():
        for variable, column in zip(engine.input_variables, rows, strict=True):
            variable.value = column
        engine.process()

    return measure_cpu_seconds(evaluate_batch, repeat_count=2) / rows.shape[1]


def time_cpp_fuzzylite(fll_path, rows, data_path):
    """Return the seconds per row of C++ fuzzylite on `fll_path`, after writing `rows` to `data_path`."""
    np.savetxt(data_path, rows.T)
    completed = subprocess.run(
        ["fuzzylite", "benchmark", fll_path, data_path, str(CPP_RUN_COUNT)],
        capture_output=True,
        text=True,
        check=True,
    )
    return min(map(float, completed.stdout.split()[-CPP_RUN_COUNT:])) / 1e9 / rows.shape[1]


def time_rule_file(path, directory):
    """Return the seconds per row of fuzzydsl, pyfuzzylite and fuzzylite on `path`, working in `directory`."""
    system, rng = fuzzydsl.load(path), np.random.default_rng(0)
    rows = np.array(
        [rng.uniform(*(variable.range or (0, 1)), FUZZYDSL_ROW_COUNT) for variable in system.inputs]
    )
    columns = {variable.name: column for variable, column in zip(system.inputs, rows, strict=True)}
    fll_path = convert_to_fll(path, system, directory / "copy.fll")
    fuzzydsl_seconds = measure_cpu_seconds(lambda: system.evaluate(columns, jobs=1)) / FUZZYDSL_ROW_COUNT
    return (
        fuzzydsl_seconds,
        time_pyfuzzylite(fll_path, rows[:, :PYTHON_ROW_COUNT]),
        time_cpp_fuzzylite(fll_path, rows[:, :CPP_ROW_COUNT], directory / "rows.fld"),
    )


def main():
    warnings.simplefilter("ignore")
    paths = [
        path
        for path in sorted(REFERENCE_DIRECTORY.glob("rulefiles/*/*.f??"))
        if any(part in path.name for part in sys.argv[1:] or [""])
    ]
    print_row("ns a row", "fuzzydsl", "pyfuzzylite", "C++", "x Python", "x C++", label_width=48)
    ratios = {}
    with tempfile.TemporaryDirectory() as directory:
        for path in paths:
            try:
                if not fuzzydsl.load(path).rules:
                    continue
            except fuzzydsl.FuzzyDSLError:
                continue
            fuzzydsl_seconds, *peer_times = time_rule_file(path, Path(directory))
            ratios[path.name] = [peer_seconds / fuzzydsl_seconds for peer_seconds in peer_times]
            print_row(
                path.name,
                *(1e9 * seconds for seconds in (fuzzydsl_seconds, *peer_times)),
                *ratios[path.name],
                label_width=48,
            )
    ratio_matrix = np.array(list(ratios.values()))
    for label, statistics in [
        ("least", ratio_matrix.min(axis=0)),
        ("median", np.median(ratio_matrix, axis=0)),
    ]:
        print_row(f"{label} of {len(ratio_matrix)} files", "", "", "", *statistics, label_width=48)
    print_row("files below 10x", "", "", "", *(ratio_matrix < 10).sum(axis=0), label_width=48)


if __name__ == "__main__":
    main()
