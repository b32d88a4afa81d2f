"""Import and resolve a file in another tool's format."""

from collections.abc import Iterable
from dataclasses import replace

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Source
from fuzzydsl.formats import FileFormat
from fuzzydsl.formats.report import FormatReport
from fuzzydsl.model.resolution import resolve
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.plugins.registry import Registry

#: Replacements for the resolver's help texts, which quote `.fuzzy` syntax that other formats lack.
_NEUTRAL_HELP = {
    "no-output": "declare one; a file of inputs alone has nothing to compute",
    "unknown-variable": "declare it, or correct the name",
    "unknown-term": "define it, or correct the name",
    "unknown-hedge": "remove it, or correct it",
    "not-an-output": "conclude an output",
    "missing-range": "give it a finite range",
    "bad-parameters": "correct its parameters",
    "bad-defuzzifier": "choose a defuzzifier that suits the terms",
    "bad-conclusion": "remove it: the tools disagree on what it would mean",
    "cycle": "remove one dependency",
}


def import_source(
    source: Source, format: FileFormat, registry: Registry
) -> tuple[ResolvedRuleBase, list[Diagnostic]]:
    """Return `source` read by `format` and resolved against `registry`, with its warnings and notes."""
    report = FormatReport()
    try:
        with report.collect_errors():
            base = format.read(source, report)
        report.raise_errors()
    except FuzzyDSLError as error:
        raise FuzzyDSLError(*_locate_all(error.diagnostics, source)) from None
    try:
        return resolve(base, registry), report.diagnostics
    except FuzzyDSLError as error:
        raise FuzzyDSLError(*_locate_all(map(_replace_native_help, error.diagnostics), source)) from None


def _locate_all(diagnostics: Iterable[Diagnostic], source: Source) -> list[Diagnostic]:
    """Return the distinct `diagnostics`. One without a location, as in a binary file, names `source`."""
    return [
        d if d.span or d.location else replace(d, location=source.name) for d in dict.fromkeys(diagnostics)
    ]


def _replace_native_help(diagnostic: Diagnostic) -> Diagnostic:
    is_suggestion = (diagnostic.help or "").startswith(("did you mean", "choose from", "it could mean"))
    return (
        diagnostic
        if is_suggestion
        else replace(diagnostic, help=_NEUTRAL_HELP.get(diagnostic.code, diagnostic.help))
    )
