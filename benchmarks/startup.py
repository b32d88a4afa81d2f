"""Time loading against Lark's parse alone and a one-row command against imports, and measure memory."""

from timing import ROOT, measure_cpu_seconds, print_row  # isort: skip

import os
import resource
import subprocess
import sys
import tempfile

import lark
import systems

import fuzzydsl
from fuzzydsl.language.parser import read_grammar

MEMORY_SCRIPT = """
import resource, sys, numpy, fuzzydsl
system, columns = fuzzydsl.parse(sys.argv[1]), numpy.random.default_rng(0).random((4, 10_000_000))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
results = system.evaluate({f"x{i}": column for i, column in enumerate(columns)})
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3 - results["y"].nbytes / 1e6)
"""


def measure_loading():
    lark_parser = lark.Lark(read_grammar("fuzzy"), parser="lalr")
    print_row("seconds to load", "fuzzydsl", "Lark alone", "ratio", "µs a rule")
    for term_count in (3, 4, 5):
        text = systems.make_grid(6, term_count)
        load_seconds, lark_seconds = (
            measure_cpu_seconds(lambda parse=parse, text=text: parse(text), 1)
            for parse in (fuzzydsl.parse, lark_parser.parse)
        )
        print_row(
            f"{term_count**6:,} rules of six conditions",
            load_seconds,
            lark_seconds,
            load_seconds / lark_seconds,
            1e6 * load_seconds / term_count**6,
        )


def time_process(*arguments):
    """Return the minimum CPU seconds of Python run with `arguments` and an empty compile cache."""
    times = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache_directory:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
            subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
            times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def measure_single_row():
    import_seconds = time_process("-c", "import numpy, lark, pydantic")
    command_seconds = time_process(
        "-m", "fuzzydsl", "eval", ROOT / "examples/tipper.fuzzy", "service=3", "food=8"
    )
    print_row("seconds from a cold start", "fuzzydsl", "imports", "ratio")
    print_row("one row", command_seconds, import_seconds, command_seconds / import_seconds)


def measure_memory():
    completed = subprocess.run(
        [sys.executable, "-c", MEMORY_SCRIPT, systems.make_grid(4, 3)], check=True, capture_output=True
    )
    print_row("MB beyond 10 million rows' arrays", float(completed.stdout))


if __name__ == "__main__":
    for section in (measure_loading, measure_single_row, measure_memory):
        section()
        print()
