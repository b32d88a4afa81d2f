"""The report of the method `singleton`: the errors by generation, and the last population."""

import numpy as np

from fuzzydsl.plugin_api import MethodReport, TuneResult, tabulate_population

REPORTED_GENERATIONS = 10


def make_tuning_report(result: TuneResult) -> MethodReport:
    """Tabulate a sample of the generations of `result`, with its population as details."""
    generations = np.unique(np.linspace(0, len(result.history) - 1, REPORTED_GENERATIONS + 1).astype(int))
    rows = [
        {"generation": entry.number, result.criterion: entry.training}
        | ({} if entry.held_out is None else {"held_out": entry.held_out})
        for entry in (result.history[generation] for generation in generations)
    ]
    conclusion = (
        f"The best triangles are those of generation {result.generation}."
        if result.generation
        else "No generation was clearly better than the evenly spaced triangles, so those are kept."
    )
    return MethodReport("Tuning the triangles", rows, conclusion, _describe_population(result))


def _describe_population(result: TuneResult) -> list[MethodReport]:
    if not result.population:
        return []
    term_rows = [
        {"factor": factor, "term": number, **dict(zip("abc", triangle.parameters, strict=True))}
        for factor, triangles in result.population[0].terms.items()
        for number, triangle in enumerate(triangles, 1)
    ]
    return [
        MethodReport(
            "Population",
            tabulate_population(result.population),
            f"The last generation. Fitness is the training {result.criterion}, so lower is better.",
        ),
        MethodReport("Population", term_rows, "The triangles of chromosome 1, the best of that generation."),
    ]
