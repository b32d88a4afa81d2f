"""Time `report`, the notebook representation and the plots, against loading the same file."""

from timing import measure_cpu_seconds, print_row  # isort: skip

import systems

import fuzzydsl

REPORT_CASES = {
    "49 rules": systems.make_grid(2, 7),
    "625 rules": systems.make_grid(4, 5),
    "15,625 rules": systems.make_grid(6, 5),
    "15,625 Gaussian lines": systems.make_grid(
        6, 5, "gaussian", consequent_kind="lines", operators="tnorm = product"
    ),
}


def time_report(label, text):
    """Print the load, report and notebook times of the rule `text` as row `label`."""
    uncached_systems = iter([fuzzydsl.parse(text) for _ in range(4)])
    operations = (
        lambda: fuzzydsl.parse(text),
        lambda: pages.append(str(fuzzydsl.report(next(uncached_systems)))),
        lambda: next(uncached_systems)._repr_html_(),
    )
    pages = []
    print_row(
        label,
        *(measure_cpu_seconds(operation, repeat_count=1) for operation in operations),
        len(pages[0]) / 1e6,
    )


def time_plot(system, kind, *names):
    """Print the time to plot `kind` of `names` repeatedly on one `system`, as a slider does."""
    row = {variable.name: 0.3 for variable in system.inputs}
    plot_seconds = measure_cpu_seconds(lambda: system.plot(kind, *names, at=row))
    render_seconds = measure_cpu_seconds(lambda: system.plot(kind, *names, at=row).render("png", dpi=100))
    print_row(" ".join([kind, *names]), 1e3 * plot_seconds, 1e3 * render_seconds)


if __name__ == "__main__":
    print_row("report", "load, s", "page, s", "card, s", "page, MB")
    for case in REPORT_CASES.items():
        time_report(*case)
    print_row("plot, 625 rules", "drawn, ms", "as PNG, ms")
    grid = fuzzydsl.parse(REPORT_CASES["625 rules"])
    for request in [("terms", "x0"), ("response", "x0"), ("response",), ("answer",), ("coverage",)]:
        time_plot(grid, *request)
