"""What lmcli tells a user when it cannot go on, or goes on with a reservation."""

from collections.abc import Iterable

from lmcli.frozen import Frozen
from lmcli.warning_codes import WarningCode


class LmcliError(Exception):
    """A fault that the user can mend. The message gives place and value, the hint the remedy."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}".rstrip()


class UsageError(LmcliError):
    """The command line is wrong, whatever the data."""


class DataError(LmcliError):
    """The data or the model cannot be used."""


class OutputError(LmcliError):
    """A result could not be written."""


class Notice(Frozen):
    """A warning. Scripts match the code; people read the message. A new code goes in warning_codes.py."""

    code: WarningCode
    message: str


def quoted(text: str, longest: int = 60) -> str:
    """A user's text as it appears inside a message."""
    return repr(text if len(text) <= longest else text[:longest] + "...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return ", ".join(names)
