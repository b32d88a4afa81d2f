"""The diagnostics that a format reports while it reads or writes."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fuzzydsl.diagnostics import MAX_SHOWN_DIAGNOSTICS, Diagnostic, FuzzyDSLError, FuzzyDSLWarning, Span


class FormatReport:
    """A collector for the errors, warnings and notes of a format's `read` or `write`.

    `refuse`, `warn` and `note` take a diagnostic `code`, a `message`, and optionally a `span` and `help`.
    """

    def __init__(self) -> None:
        self._errors: dict[object, Diagnostic] = {}
        self._diagnostics: dict[object, Diagnostic] = {}

    def refuse(self, code: str, message: str, span: Span | None = None, help: str | None = None) -> None:
        """Record an error with `code`, `message`, `span` and `help`, which `raise_errors` raises later."""
        self._add_error(Diagnostic(code, message, span, help))

    def _add_error(self, diagnostic: Diagnostic) -> None:
        self._errors.setdefault((diagnostic.message, diagnostic.span, diagnostic.location), diagnostic)
        if len(self._errors) >= MAX_SHOWN_DIAGNOSTICS:
            self.raise_errors()

    def warn(self, code: str, message: str, span: Span | None = None, help: str | None = None) -> None:
        """Record a warning that this file may give results that its author does not expect."""
        self._diagnostics.setdefault(
            (message, span), Diagnostic(code, message, span, help, severity="warning")
        )

    def note(self, code: str, message: str, span: Span | None = None, help: str | None = None) -> None:
        """Record a general difference between the tools. Only `convert` shows notes."""
        self._diagnostics.setdefault(message, Diagnostic(code, message, span, help, severity="note"))

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record a `FuzzyDSLError` raised in the `with` block, and continue after the block."""
        try:
            yield
        except FuzzyDSLError as error:
            for diagnostic in error.diagnostics:
                self._add_error(diagnostic)

    def raise_errors(self) -> None:
        """Raise the recorded errors in source order, if there are any."""
        if self._errors:
            raise FuzzyDSLError(*sorted(self._errors.values(), key=_get_start_offset))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings and notes, in source order."""
        return sorted(self._diagnostics.values(), key=_get_start_offset)


def filter_warnings(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return the `diagnostics` whose severity is "warning"."""
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "warning"]


def emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Emit the warnings among `diagnostics` as one Python warning, attributed to the caller's caller."""
    if warning_diagnostics := filter_warnings(diagnostics):
        warnings.warn(str(FuzzyDSLError(*warning_diagnostics)), FuzzyDSLWarning, stacklevel=3)


def _get_start_offset(diagnostic: Diagnostic) -> int:
    return diagnostic.span.start if diagnostic.span else 0
