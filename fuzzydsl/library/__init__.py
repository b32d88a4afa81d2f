"""Storage of versioned models and their forecasts in one SQLite file."""

from fuzzydsl.library.library import Library
from fuzzydsl.library.records import SavedForecast, SavedModel

__all__ = ["Library", "SavedForecast", "SavedModel"]
