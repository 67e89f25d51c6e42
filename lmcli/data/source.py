"""Where the data is and how the user says to read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lmcli.data.dataset import Dataset

DEFAULT_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", ".")
STANDARD_INPUT = "-"

# Told what is being done and what share of it is finished, if that is known.
Progress = Callable[[str, float | None], None]


def _unwatched(activity: str, share: float | None) -> None:
    pass


@dataclass(frozen=True)
class Spelling:
    """How cells write numbers and missing values. A decimal mark of None is found from each file."""

    decimal: str | None = None
    thousands: str | None = None
    missing: tuple[str, ...] = DEFAULT_MISSING


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...]
    delimiter: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    encoding: str | None = None
    skip: int = 0
    header: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    # None suits the size to the model. Tests set it, since results must not depend on it.
    block_bytes: int | None = None
    progress: Progress = _unwatched
    # Called once the headers are known, before any pass.
    on_open: Callable[["Dataset"], None] | None = None
