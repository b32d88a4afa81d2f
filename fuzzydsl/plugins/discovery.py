"""Find installed plugins by entry point, and locate the exceptions that plugins raise."""

import traceback
from collections.abc import Mapping
from importlib import metadata
from typing import NamedTuple

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Source, Span
from fuzzydsl.plugins.hookspecs import PROJECT_NAME


class LoadedPlugin(NamedTuple):
    """An object with hook implementations, and the distribution or file that it came from."""

    origin: str
    hooks: object


def load_installed_plugins() -> list[LoadedPlugin]:
    """Load every entry point, including those that share a name, which pluggy's own loader would skip."""
    plugins, diagnostics = [], []
    for entry_point in metadata.entry_points(group=PROJECT_NAME):
        origin = entry_point.dist.name if entry_point.dist else entry_point.value
        try:
            plugins.append(LoadedPlugin(origin, entry_point.load()))
        except Exception as error:
            summary = f"plugin `{entry_point.name}` of the package `{origin}` could not be imported"
            diagnostics.append(
                make_plugin_diagnostic(
                    summary, error, help_text=f"repair it, or run `pip uninstall {origin}`"
                )
            )
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return plugins


def make_plugin_diagnostic(
    summary: str,
    error: BaseException,
    source_texts: Mapping[str, str] | None = None,
    help_text: str = "correct the plugin's code",
) -> Diagnostic:
    """Return `error` as a diagnostic with `summary` and `help_text`, located at the line that raised it.

    `source_texts` maps the paths of plugin files to their sources.
    """
    locations = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)[1:]]
    if isinstance(error, SyntaxError) and error.filename:
        locations.append((error.filename, error.lineno))
    locations = [
        location
        for location in locations
        if not location[0].startswith("<") and "importlib" not in location[0]
    ]
    reason = error.msg if isinstance(error, SyntaxError) else error
    message = f"{summary}: {type(error).__name__}: {reason}"
    if source_texts and (
        plugin_locations := [(path, line) for path, line in locations if path in source_texts and line]
    ):
        path, line = plugin_locations[-1]
        source = Source(path, source_texts[path])
        start, text = source.line_starts[line - 1], source.get_line(line)
        span = Span(source, start + len(text) - len(text.lstrip()), start + len(text))
        return Diagnostic("broken-plugin", message, span, help_text)
    return Diagnostic(
        "broken-plugin",
        message,
        help=help_text,
        location="{}:{}".format(*locations[-1]) if locations else None,
    )
