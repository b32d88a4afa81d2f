"""A third-party method that runs until it is cancelled."""

import time
from itertools import count
from typing import Literal

from fuzzydsl import hookimpl
from fuzzydsl.learning.progress import ProgressEvent
from fuzzydsl.model.terms import row_of_triangles


def run_until_cancelled(problem, rng, *, first_error: float = 8.0, mode: Literal["exact", "fast"] = "exact"):
    """Report progress indefinitely."""
    terms = {problem.factors[0].name: row_of_triangles([0, 1, 2])}
    for step in count(1):
        problem.progress(ProgressEvent(f"mode is {mode}", 1 - 1 / step, first_error / step, lambda: terms))
        time.sleep(0.02)


@hookimpl
def fuzzydsl_methods():
    return {"slow": run_until_cancelled}
