"""The finished runs of a study, stored on disk so that an interrupted study can resume."""

import json
import os
from contextlib import suppress
from pathlib import Path

from fuzzydsl.files import translate_read_errors, translate_write_errors
from fuzzydsl.learning.study.trials import TrialResult


class RunJournal:
    """A JSON Lines file at `path` with one line per run, keyed by a digest of the run's inputs.

    If `path` is None, the runs are kept only in memory.
    """

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path)
        self.trials: dict[str, TrialResult] = {}
        if self.path and self.path.exists():
            with translate_read_errors(str(path)):
                for line in self.path.read_bytes().splitlines():
                    with suppress(ValueError, TypeError):  # A line truncated by a killed process.
                        key, *fields = json.loads(line)
                        self.trials[key] = TrialResult(*fields)

    def record_trial(self, key: str, trial: TrialResult) -> None:
        """Store `trial` under `key`, and append it to the file."""
        self.trials[key] = trial
        if self.path:
            with translate_write_errors(str(self.path)), self.path.open("a") as file:
                file.write("\n" + json.dumps([key, *trial]))
