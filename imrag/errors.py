"""Errors that the command shows as one line, named for the boundary that failed."""


class ImragError(Exception):
    """A failure that the user can act on."""


class DataError(ImragError):
    """A data file or data set is missing or malformed."""


class ConfigError(ImragError):
    """A setting is unknown, out of range, or at odds with another."""


class ModelError(ImragError):
    """A model cannot be loaded, or cannot take its input."""


class RunError(ImragError):
    """A run folder is damaged, in use, or from a different configuration."""


class DamagedError(RunError):
    """A file is missing, or is not as it was written."""

    def __init__(self, fault: str, cure: str = "") -> None:
        super().__init__(f"{fault}. {cure}" if cure else fault)
        self.fault = fault


class SearchIndexError(ImragError):
    """An index is damaged, unfinished, or was built for another corpus or Retriever."""


class ServerError(ImragError):
    """A retrieval or model server cannot be reached, refuses a request, or answers with something else."""


class TrainingError(ImragError):
    """Training cannot go on."""


def first_line(error: BaseException) -> str:
    """Returns the gist of a library's error, which is often a page long."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)
