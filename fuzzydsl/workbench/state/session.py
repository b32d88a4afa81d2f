"""The state of one workbench."""

from collections.abc import Sequence

from fuzzydsl.analysis.linguistic_approximation import DecodedValue
from fuzzydsl.config import Config
from fuzzydsl.files import StrPath
from fuzzydsl.library import Library
from fuzzydsl.workbench.state.directory import WorkingDirectory
from fuzzydsl.workbench.state.page_states import ForecastPageState, ImputePageState, LearnPageState
from fuzzydsl.workbench.state.rule_buffer import RuleFileBuffer


class WorkbenchSession:
    """The state of all pages of a workbench."""

    def __init__(
        self, root: StrPath, config: Config, library: Library, cli_options: Sequence[str] = ()
    ) -> None:
        """Start a session in the directory `root`, with `config` and `library`.

        `cli_options` are the options that a command needs, besides its YAML file, to reproduce a job.
        """
        self.directory, self.config, self._library_path = WorkingDirectory(root), config, library.path
        self.rule_file = RuleFileBuffer(self.directory, config)
        #: The current value of each input control.
        self.input_values: dict[str, DecodedValue] = {}
        self.learn_state = LearnPageState(self.directory, config, cli_options)
        self.impute_state = ImputePageState(self.directory, config, cli_options)
        self.forecast_state = ForecastPageState(self.directory, config, cli_options)

    @property
    def library(self) -> Library:
        """The model library. Its path is checked on each access, since a symlink can appear at any time."""
        return Library(self.directory.resolve_path(self._library_path), registry=self.config.registry)

    def open_model(self, reference: str) -> None:
        """Open the library model `reference` in the editor, as a new file."""
        self.rule_file.start_new_file(reference.partition("@")[0], self.library.text(reference))
