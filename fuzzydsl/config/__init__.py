"""Load and validate settings from YAML files, `--set` and mappings."""

from fuzzydsl.config.layers import LayeredSettings
from fuzzydsl.config.settings import Config, configure

__all__ = ["Config", "LayeredSettings", "configure"]
