"""Convert variable and term names to identifiers that the other tools accept."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from fuzzydsl.plugin_api import format_name_list
from fuzzydsl_builtin.formats.naming import NameAllocator
from fuzzydsl_builtin.formats.writing.context import ExportContext

#: The keywords, hedges and functions of FLL and FCL.
RESERVED_WORDS = re.compile(
    r"if|then|is|not|and|or|with|any|very|somewhat|extremely|seldom|nan|inf|pi|min|max|f?abs|a?(?:sin|cos|tan)h?"
    r"|atan2|ceil|floor|round|exp|ln|log(?:10|1p)?|sqrt|pow|fmod|[gl][te]|n?eq|rule|term|range|default|method"
    r"|accu|act|lock|enabled|nc|real|function|options?|(?:end_)?(?:var(?:_input|_output)?|(?:de)?fuzzify"
    r"|ruleblock|function_block)",
    re.IGNORECASE,
)


def make_identifier(name: str) -> str:
    """Return `name` as an unreserved ASCII identifier, since fuzzylite drops all other letters.

    The result is empty if no character remains.
    """
    unaccented = "".join(
        letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter)
    )
    identifier = (
        unaccented
        if re.fullmatch(r"\w+", unaccented, re.ASCII)
        else re.sub(r"\W+", "_", unaccented, flags=re.ASCII).strip("_")
    )
    return (
        f"_{identifier}"
        if identifier[:1].isdigit()
        else f"{identifier}_"
        if RESERVED_WORDS.fullmatch(identifier)
        else identifier
    )


class ExportedNames:
    """The exported names of the `variables` and `terms` of `export`, which must have all its terms.

    `sanitise_variable` and `sanitise_term` convert a name, and no variable gets one of `reserved_names`.
    """

    def __init__(
        self,
        export: ExportContext,
        sanitise_variable: Callable[[str], str] = make_identifier,
        sanitise_term: Callable[[str], str] = make_identifier,
        reserved_names: Iterable[str] = (),
    ) -> None:
        self.variables = _allocate_names(list(export.terms), sanitise_variable, "variable", reserved_names)
        self.terms = {
            name: _allocate_names([t.name for t in terms], sanitise_term, "term")
            for name, terms in export.terms.items()
        }
        changes = [
            pair
            for mapping in [self.variables, *self.terms.values()]
            for pair in mapping.items()
            if pair[0] != pair[1]
        ]
        if changes:
            pairs = dict.fromkeys(f"{old}` as `{new}" for old, new in changes)
            export.report.note(
                "renamed", f"{export.format_title} needs other names: {format_name_list(pairs)}"
            )


def _allocate_names(
    names: list[str], sanitise: Callable[[str], str], default_prefix: str, reserved_names: Iterable[str] = ()
) -> dict[str, str]:
    """Return a unique sanitised name for each of `names`. Names that need no change have priority."""
    allocator, candidates = (
        NameAllocator(reserved_names),
        {name: sanitise(name) or f"{default_prefix}{i}" for i, name in enumerate(names, 1)},
    )
    return {
        name: allocator.allocate(candidates[name])
        for name in sorted(names, key=lambda name: candidates[name] != name)
    }
