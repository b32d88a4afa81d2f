"""Plot docs/images/speed.png from the evaluation table in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).resolve().parent.parent / "docs"


def main():
    section = (
        (DOCS_DIRECTORY / "performance.md")
        .read_text(encoding="utf-8")
        .split("## Evaluation")[1]
        .split("\n## ")[0]
    )
    rows = [row for line in section.splitlines() if len(row := line.strip("| ").split(" | ")) == 7]
    rows = [
        (row[0].replace("`", ""), *(float(re.sub("[,×]", "", row[i])) for i in (3, 6))) for row in rows[1:]
    ]
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    names, *columns = zip(*rows, strict=True)
    for axes, title, ratios in zip(panels, ("A batch", "One call"), columns, strict=True):
        bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#0072b2")
        axes.bar_label(bars, [f"{ratio:,g}×" for ratio in ratios], padding=3, fontsize=9)
        axes.set(xscale="log", xlim=(1, 8000), title=title, xlabel="times as fast as the fastest peer")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(DOCS_DIRECTORY / "images/speed.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
