"""Parse YAML into plain data, with the source location of every key and value."""

from typing import Any, NamedTuple

import yaml

from fuzzydsl.diagnostics import Source, Span, make_error
from fuzzydsl.plugins.configuration import KeyPath

MAX_YAML_FILE_BYTES = 1_000_000
#: Counted with aliases expanded, so that a few lines cannot expand to billions of values.
MAX_VALUE_COUNT = 100_000
MAX_NESTING_DEPTH = 50
HELP_BY_INVALID_TEXT = {
    "\t": "YAML does not allow tabs here; use spaces",
    "\u00a0": "there is a no-break space here or on the line above; type an ordinary space",
    "```": "remove the lines of ``` around the settings",
}
MERGE_TAG = "tag:yaml.org,2002:merge"


class YamlDocument(NamedTuple):
    """The `data` of a YAML document, and the `locations` of its keys and values."""

    data: Any
    #: Keyed by (key path, is_key): a key and its value have separate spans.
    locations: dict[tuple[KeyPath, bool], Span]


def read_yaml(source: Source) -> YamlDocument:
    """Parse `source` with the safe loader. Invalid, oversized or too deeply nested YAML is an error."""
    try:
        _check_nesting(source)
        loader = yaml.SafeLoader(source.text)
        root = loader.get_single_node()
        locations: dict[tuple[KeyPath, bool], Span] = {}
        if root is None:
            return YamlDocument(None, locations)
        _record_locations(root, (), source, locations, [MAX_VALUE_COUNT])
        return YamlDocument(loader.construct_document(root), locations)
    except yaml.MarkedYAMLError as error:
        offset = min(
            error.problem_mark.index if error.problem_mark else 0, max(len(source.text.rstrip()) - 1, 0)
        )
        help_text = _get_syntax_help(source, offset)
        raise make_error(
            "bad-yaml",
            f"this is not valid YAML: {error.problem}",
            Span(source, offset, offset + 1),
            help_text,
        ) from None
    except yaml.YAMLError as error:
        offset = getattr(error, "position", 0)
        raise make_error(
            "bad-yaml", "YAML does not allow this character", Span(source, offset, offset + 1), "remove it"
        ) from None


def _get_syntax_help(source: Source, offset: int) -> str:
    """Return help for a syntax error at `offset`, often an invisible character on or above its line."""
    line = Span(source, offset, offset).line
    nearby_text = source.get_line(max(1, line - 1)) + source.get_line(line)
    matching_help = (
        help_text for invalid_text, help_text in HELP_BY_INVALID_TEXT.items() if invalid_text in nearby_text
    )
    return next(
        matching_help,
        "write `key: value` lines, indented with spaces, and put quotes around text that has `:` or `#`",
    )


def _get_span(source: Source, node: Any) -> Span:
    return Span(source, node.start_mark.index, node.end_mark.index)


def _check_nesting(source: Source) -> None:
    depth = 0
    for event in yaml.parse(source.text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING_DEPTH:
            message = f"this is nested more than {MAX_NESTING_DEPTH} levels deep"
            raise make_error("too-deep", message, _get_span(source, event), "flatten it")


def _record_locations(
    node: Any,
    keys: KeyPath,
    source: Source,
    locations: dict[tuple[KeyPath, bool], Span],
    remaining_count: list[int],
) -> None:
    """Add the spans of `node` and its descendants to `locations`, decrementing `remaining_count[0]`."""
    remaining_count[0] -= 1
    if remaining_count[0] < 0 or len(keys) > MAX_NESTING_DEPTH:
        message = (
            f"with aliases expanded, this exceeds {MAX_VALUE_COUNT:,} values or {MAX_NESTING_DEPTH} levels"
        )
        raise make_error("too-large", message, _get_span(source, node), "use fewer aliases within aliases")
    locations[keys, False] = _get_span(source, node)
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            _record_locations(item, (*keys, index), source, locations, remaining_count)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            path = (*keys, str(key.value) if isinstance(key, yaml.ScalarNode) else "?")
            if (path, True) in locations and key.tag != MERGE_TAG:
                raise make_error(
                    "duplicate-setting", f"`{path[-1]}` is set twice", _get_span(source, key), "keep one"
                )
            locations[path, True] = _get_span(source, key)
            _record_locations(value, path, source, locations, remaining_count)
    else:
        try:
            yaml.SafeLoader("").construct_object(node) if node.tag != MERGE_TAG else None
        except ValueError, KeyError, AttributeError, IndexError:  # A date such as 2024-13-01, or `!!int x`.
            raise make_error(
                "bad-yaml", f"`{node.value[:60]}` cannot be read", _get_span(source, node), "put it in quotes"
            ) from None
