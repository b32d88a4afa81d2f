"""The rule file editor, with diagnostics marked at their lines."""

import json
from collections.abc import Awaitable, Iterator, Sequence
from typing import Any

from nicegui import ui

from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.lexical import HIGHLIGHTED_KEYWORDS, STRING_PATTERN
from fuzzydsl.workbench.widgets.elements import MAX_MESSAGE_BYTES

SYNC_TIMEOUT_SECONDS = 30


class RuleEditor(ui.codemirror):
    """A CodeMirror editor in which the browser's text is the only source.

    `value` is a copy that lags behind the typing, so it is never sent back. Each request that depends on the
    text carries the text that it was computed from, and the browser drops it if its own text differs.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text, indent="  ", line_wrapping=True)
        # NiceGUI's update method replaces the browser's text with `value` whenever any property changes.
        self._update_method = None
        self._replacement = text
        self.classes("editor")
        # These are events, not replies, so that they stay in order with the edits before and after them.
        self.on("snapshot", lambda event: self.set_value(event.args["text"]))
        self.on("replaced", lambda: self.set_value(self._replacement))
        self._call_javascript(
            "installExtensions", sorted(HIGHLIGHTED_KEYWORDS), STRING_PATTERN, MAX_MESSAGE_BYTES
        )

    def go_to_line(self, line: int) -> None:
        """Move the cursor to the 1-based `line`, and scroll it into view."""
        self._call_javascript("goToLine", line)

    async def sync_text(self) -> None:
        """Update `value` from the browser's whole text, in case a disconnection has lost an edit."""
        await self._call_javascript("sendSnapshot", MAX_MESSAGE_BYTES)

    async def replace_text(self, expected_text: str, new_text: str) -> bool:
        """Replace the text with `new_text` and return True, unless it differs from `expected_text`."""
        self._replacement = new_text
        return await self._call_javascript("replaceText", expected_text, new_text)

    def show_diagnostics(self, checked_text: str, diagnostics: Sequence[Diagnostic]) -> None:
        """Mark `diagnostics`, sorted by descending severity, if the text is still `checked_text`."""
        diagnostics_by_line: dict[int, list[Diagnostic]] = {}
        for diagnostic in diagnostics:
            if diagnostic.span:
                diagnostics_by_line.setdefault(diagnostic.span.line, []).append(diagnostic)
        decorations = [
            decoration for group in diagnostics_by_line.values() for decoration in _make_decorations(group)
        ]
        tooltips = {
            line: "\n".join(map(_format_tooltip, group)) for line, group in diagnostics_by_line.items()
        }
        self._call_javascript("showDiagnostics", checked_text, decorations, tooltips, MAX_MESSAGE_BYTES)

    def _call_javascript(self, function: str, *arguments: Any) -> Awaitable[Any]:
        element = f"getElement({self.id})"
        call = f"module.{function}({element}, ...{json.dumps(arguments)})"
        call = f"{element}?.editorPromise.then(() => {call})"
        return self.client.run_javascript(
            f"import(`${{window.path_prefix}}/static/editor.js`).then((module) => {call})",
            timeout=SYNC_TIMEOUT_SECONDS,
        )


def _make_decorations(diagnostics: list[Diagnostic]) -> Iterator[dict[str, Any]]:
    """Yield a line highlight with the first message, and underlines, for one line's `diagnostics`."""
    most_severe = diagnostics[0]
    assert most_severe.span
    source, line = most_severe.span.source, most_severe.span.line
    line_end = source.line_starts[line - 1] + len(source.get_line(line))
    # The style sheet displays the message, because some edits would treat an inline element as text.
    attributes = {"data-message": most_severe.message.replace("`", "")}
    yield {"kind": "line", "line": line, "class": f"flagged {most_severe.severity}", "attributes": attributes}
    for diagnostic in diagnostics:
        if (span := diagnostic.span) and span.start < (end := min(span.end, line_end)):
            yield {"kind": "mark", "from": span.start, "to": end, "class": f"under {diagnostic.severity}"}


def _format_tooltip(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.message}\n    {diagnostic.help}" if diagnostic.help else diagnostic.message
