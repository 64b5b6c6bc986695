"""An exception for each exit code."""

from ._results import Load, Status, Verification


class Error(Exception):
    """A command has not ended with exit code 0. Decide by the class or the `code`, as the message may change."""

    def __init__(self, code: str, message: str, result: Load | Verification | Status | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.result = result

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


class TableWrong(Error):
    """Exit code 1: a load has conflicts, or a verification has not found the table right."""


class UsageError(Error):
    """Exit code 2: an argument or a setting is wrong."""


class Refused(Error):
    """Exit code 3: a safety check has refused the input, and nothing was written."""


class Unfinished(Error):
    """Exit code 4: the work could not be finished, and it is safe to run it again."""
