"""The document for `study`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
lazy from scipy.special import stdtrit

from fuzzydsl.learning.study.study import StudyResult, VariantSummary
from fuzzydsl.learning.study.trials import TrialResult
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    DeferredSections,
    DocumentBlock,
    DocumentSection,
    TableBlock,
    TableCell,
    TextBlock,
    make_gallery,
    make_lead,
    make_truncation_note,
    render_image,
)
from fuzzydsl.reporting.document import Document
lazy from fuzzydsl.analysis.linguistic_approximation import format_value
lazy from fuzzydsl.reporting.plots.studies import plot_variants

MAX_PLOTTED_VARIANTS = 40
#: The two-sided significance level for the difference between the best two variants.
SIGNIFICANCE_LEVEL = 0.05


def describe_study(result: StudyResult, name: str | None = None) -> Document:
    """Describe `result`, the study in the file `name`."""
    ranking = sorted(range(len(result.summaries)), key=lambda index: result.summaries[index].error)
    min_error = result.summaries[ranking[0]].error
    rows = [
        (variant, TableCell(error, "good" if error == min_error else ""), *others)
        for variant, error, *others in result.summaries
    ]
    blocks: list[DocumentBlock] = [
        TableBlock(VariantSummary._fields, rows, html_row_order=ranking),
        TextBlock(f"The error is {result.measure}.", is_muted=True),
    ]
    return Document(
        f"Study {name}" if name else "A study",
        [DocumentSection("Variants", blocks), DeferredSections(lambda: _compute_details(result, ranking))],
    )


def _compute_details(result: StudyResult, ranking: Sequence[int]) -> Iterator[DocumentSection]:
    ranked = [(result.summaries[index], result.trials[index]) for index in ranking]
    best, plotted = ranked[0][0], ranked[:MAX_PLOTTED_VARIANTS]
    errors = [
        (summary.variant, [trial.error for trial in trials], summary.error) for summary, trials in plotted
    ]
    times = [
        (summary.variant, [trial.seconds for trial in trials], summary.seconds) for summary, trials in plotted
    ]
    max_name_length = max(len(summary.variant) for summary, _ in plotted)
    render_plot = partial(render_image, height=1.4 + 0.38 * len(plotted), is_wide=max_name_length > 40)
    images = [
        render_plot(
            "Lower is better.", partial(plot_variants, runs=errors, measure="error", statistic_name="mean")
        ),
        render_plot(
            "The time of a run.",
            partial(plot_variants, runs=times, measure="seconds", statistic_name="median"),
        ),
    ]
    yield make_lead(
        f"Compared {format_count(len(ranked), 'variant')} of `{result.command}`. "
        f"The lowest mean error, {format_value(best.error)}, is that of `{best.variant}`. "
        + _describe_significance([trials for _, trials in ranked])
    )
    yield DocumentSection(
        "Variants", [TextBlock("The spread is its standard deviation over the repeats.", is_muted=True)]
    )
    yield DocumentSection(
        "Runs",
        [
            *make_gallery(images, has_captions=True),
            *make_truncation_note(len(ranked), MAX_PLOTTED_VARIANTS, "variants"),
        ],
    )


def _describe_significance(ranked_trials: Sequence[Sequence[TrialResult]]) -> str:
    """Describe a t-test of the best two of `ranked_trials`, paired because variants share their seeds.

    The test covers the variation between seeds on this table, and not that between tables.
    """
    if len(ranked_trials) < 2 or len(ranked_trials[0]) < 2:
        return ""
    differences = np.array(
        [second.error - first.error for first, second in zip(*ranked_trials[:2], strict=True)]
    )
    critical_difference = (
        stdtrit(len(differences) - 1, 1 - SIGNIFICANCE_LEVEL / 2)
        * differences.std(ddof=1)
        / np.sqrt(len(differences))
    )
    comparison = "more than" if differences.mean() > critical_difference else "within"
    return f"Its lead over the next is {comparison} what the seeds alone could give."
