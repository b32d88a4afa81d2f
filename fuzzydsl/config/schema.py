"""A JSON Schema of the configuration, with which editors complete and check YAML files."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from fuzzydsl.config.settings import Config
from fuzzydsl.model.settings import SETTING_KINDS
from fuzzydsl.plugins.operators import Operator, PartDeclaration
from fuzzydsl.plugins.registry import Registry

JsonSchema = dict[str, Any]

#: The plugin kinds that each top-level key can name.
KINDS_BY_KEY = {"criterion": ["criterion"], "optimiser": ["optimiser"], "method": ["method", "imputer"]}


class _LenientSchemaGenerator(GenerateJsonSchema):
    """A generator that omits field titles, and accepts any value for a type without a JSON Schema."""

    ignored_warning_kinds = frozenset({"non-serializable-default", "skipped-choice"})  # type: ignore[assignment]

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchema:
        return {}


def build_json_schema(registry: Registry) -> JsonSchema:
    """Return the JSON Schema of `Config`, including the settings of every plugin in `registry`."""
    schema = Config.model_json_schema(schema_generator=_LenientSchemaGenerator)
    definitions = schema["$defs"]

    def build_kind_schema(kind: str) -> JsonSchema:
        if kind not in definitions:
            definitions[kind] = {}  # Ends the recursion if a plugin has a setting of its own kind.
            operators = registry[kind].values()
            definitions[kind]["anyOf"] = [
                {"enum": [operator.name for operator in operators]},
                *map(build_plugin_schema, operators),
            ]
        return {"$ref": f"#/$defs/{kind}"}

    def build_plugin_schema(operator: Operator) -> JsonSchema:
        plugin_schema = operator.settings_model.model_json_schema(schema_generator=_LenientSchemaGenerator)
        definitions.update(plugin_schema.pop("$defs", {}))
        nested_schemas = {
            parameter.name: build_kind_schema(parameter.default.kind)
            for parameter in operator.parameters
            if isinstance(parameter.default, PartDeclaration)
        }
        plugin_schema["properties"] = {
            "name": {"const": operator.name},
            **plugin_schema["properties"],
            **nested_schemas,
        }
        return plugin_schema | {"description": operator.summary}

    for key, kinds in KINDS_BY_KEY.items():
        schema["properties"][key]["anyOf"] = list(map(build_kind_schema, kinds))
    settings = {
        name: build_kind_schema(kind.plugin_kind) if kind.plugin_kind else {"enum": list(kind.keywords)}
        for name, kind in SETTING_KINDS.items()
    }
    schema["properties"]["operators"] |= {"properties": settings, "additionalProperties": False}
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **schema,
        "title": "fuzzydsl",
        "description": "Settings of fuzzydsl",
    }
