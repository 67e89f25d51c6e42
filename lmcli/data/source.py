"""Where the data is and how the user says to read it."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import field

from lmcli.data.cells.looks import clean, value_of
from lmcli.data.omitted import LineRange
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.data.dataset import Dataset

DEFAULT_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", ".")
STANDARD_INPUT = "-"
# As a delimiter: any run of spaces or tabs.
ALIGNED = "aligned"

# Told what is being done and what share of it is finished, if that is known.
Progress = Callable[[str, float | None], None]


def _unwatched(activity: str, share: float | None) -> None:
    pass


class Spelling(Frozen):
    """How cells write numbers and missing values. A decimal mark of None is found from each file."""

    decimal: str | None = None
    thousands: str | None = None
    missing: tuple[str, ...] = DEFAULT_MISSING
    # Models of format 1 were fitted to durations as each file stored them, and not in seconds.
    durations_in_ticks: bool = False

    @cached_property
    def missing_numbers(self) -> frozenset[Decimal]:
        """These match by value, so that -9 is also -9.0."""
        # A comma before three digits may group them, so it counts as a decimal mark only if declared one.
        marks = {text: "," if self.decimal == "," or text[-4:-3] != "," else "." for text in self.missing}
        values = (value_of(text, mark if "," in text else ".") for text, mark in marks.items())
        return frozenset(value for value in values if value is not None)

    def is_missing(self, text: str, decimal: str) -> bool:
        if not text or text in self.missing:
            return True
        return bool(self.missing_numbers) and value_of(text, decimal) in self.missing_numbers


def missing_spellings(given: Sequence[str], usual: Sequence[str] = DEFAULT_MISSING) -> tuple[str, ...]:
    """The values of --na add to the usual spellings, or replace them if one value is empty."""
    return tuple(dict.fromkeys(filter(None, map(clean, given if "" in given else [*usual, *given]))))


class Source(Frozen):
    paths: tuple[str, ...]
    delimiter: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    # How a saved model's data was read. It settles what neither the options nor the file do.
    trained: Spelling | None = None
    encoding: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    skip: int = 0
    omitted: tuple[LineRange, ...] = ()
    header: bool = True
    # Whether rows that add up or average others are observations all the same.
    keep_totals: bool = False
    jobs: int | None = None
    scheduler: str | None = None
    # None suits the size to the model. Tests set it, since results must not depend on it.
    block_bytes: int | None = None
    progress: Progress = _unwatched
    # Called once the headers are known, before any pass.
    on_open: Callable[["Dataset"], None] | None = None
