"""Generate the reference pages from the code. A test checks that they are current."""

import ast
import importlib
import inspect
import json
import re
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from fuzzydsl import Registry, plugin_api
from fuzzydsl.config import Config
from fuzzydsl.config.schema import build_json_schema
from fuzzydsl.plugins.kinds import KINDS
from fuzzydsl.plugins.operators import get_signature

DOCS_DIRECTORY = Path(__file__).parent
SECTION_TITLES = {"membership": "Shapes", "tnorm": "T-norms", "snorm": "S-norms"}
LAYOUT_FIELDS = ("span", "blank_line_before", "is_quoted", "comments", "inline_comment")
GENERATED_MARKER = "<!-- The rest of this page is written by docs/generate.py. -->\n"


def format_row(*cells):
    """Return a Markdown table row of `cells`."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def describe_operators(registry):
    """Yield the lines that list the operators of `registry`, by kind."""
    for kind, operators in ((kind, registry[kind].values()) for kind in KINDS):
        title = (
            SECTION_TITLES.get(kind)
            or KINDS[kind].hook.removeprefix("fuzzydsl_").replace("_", " ").capitalize()
        )
        yield from ("", f"## {title}", "")
        if kind == "function":
            yield (
                ", ".join(
                    f"`{operator.name}({', '.join(operator.describe_parameters())})`"
                    for operator in operators
                )
                + "."
            )
            continue
        yield from (format_row("Name", "Parameters", "Meaning"), "|---|---|---|")
        for operator in operators:
            yield format_row(
                f"`{operator.name}`",
                ", ".join(f"`{text}`" for text in operator.describe_parameters()),
                operator.summary,
            )


def describe_settings(model=Config, prefix=""):
    """Yield the table rows for the fields of `model`, whose keys start with `prefix`."""
    if not prefix:
        yield from ("", format_row("Key", "Default", "Meaning"), "|---|---|---|")
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from describe_settings(field.annotation, f"{name}.")
        else:
            default = (
                "" if field.default in (None, (), {}) else "`{}`".format(json.dumps(field.default).strip('"'))
            )
            yield format_row(f"`{prefix}{name}`", default, field.description)


def format_signature(name, member):
    """Return `name` with the parameter names of `member`, or for a syntax node its own fields."""
    if inspect.isclass(member) and issubclass(member, BaseModel):
        parameters = [field for field in member.model_fields if field not in LAYOUT_FIELDS]
    else:
        prefixes = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
        parameters = [
            prefixes.get(parameter.kind, "") + parameter.name
            for parameter in get_signature(member).parameters.values()
            if parameter.name != "self"
        ]
    return f"{name}({', '.join(parameters)})"


def describe_alias(name):
    """Return the source of the constant or type alias `name`, which has no docstring, with its comment."""
    [module] = [
        node.module
        for node in ast.parse(inspect.getsource(plugin_api)).body
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names)
    ]
    source = inspect.getsource(importlib.import_module(module))
    comment, definition = re.search(rf"^((?:#:.*\n)*)(?:type )?({name} = .*)", source, re.MULTILINE).groups()
    return " ".join([f"`{definition}`", *comment.replace("#:", "").split()])


def describe_methods(cls):
    """Yield a list item for each documented public method and property that `cls` defines."""
    for name, attribute in vars(cls).items():
        is_property = isinstance(attribute, property | cached_property)
        is_method = inspect.isfunction(attribute) or isinstance(attribute, classmethod | staticmethod)
        if not name.startswith(("_", "model_")) and (is_property or is_method) and attribute.__doc__:
            title = name if is_property else format_signature(name, getattr(cls, name))
            yield f"- `{title}`: {' '.join(attribute.__doc__.split())}"


def describe_plugin_api():
    """Yield the lines of the reference. The comments within `__all__` are the section titles."""
    exports_source = inspect.getsource(plugin_api).partition("__all__")[2]
    for title, name in re.findall(r'^    (?:# (.*)|"(\w+)",)$', exports_source, re.MULTILINE):
        if title:
            yield from ("", f"## {title}")
            continue
        member = getattr(plugin_api, name)
        if not (inspect.isclass(member) or inspect.isfunction(member)):
            yield from ("", f"### `{name}`", "", describe_alias(name))
            continue
        yield from ("", f"### `{format_signature(name, member)}`", "", inspect.cleandoc(member.__doc__))
        if inspect.isclass(member) and (methods := list(describe_methods(member))):
            yield from ("", *methods)


def generate_pages():
    """Yield the path and the text of each generated file."""
    registry = Registry()
    for name, lines in (
        ("operators.md", describe_operators(registry)),
        ("configuration.md", describe_settings()),
        ("plugin-api.md", describe_plugin_api()),
    ):
        yield (
            DOCS_DIRECTORY / name,
            (DOCS_DIRECTORY / name).read_text(encoding="utf-8").partition(GENERATED_MARKER)[0]
            + GENERATED_MARKER
            + "\n".join(lines)
            + "\n",
        )
    yield (
        DOCS_DIRECTORY / "config.schema.json",
        json.dumps(build_json_schema(registry), indent=1, ensure_ascii=False) + "\n",
    )


if __name__ == "__main__":
    for path, text in list(generate_pages()):
        path.write_text(text, encoding="utf-8")
