"""Results group by group."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from lmcli.core.types import Cell
from lmcli.errors import DataError, Notice
from lmcli.frozen import Frozen

T = TypeVar("T", covariant=True)
U = TypeVar("U")


class Outcomes(Frozen, Generic[T]):
    """A result for each group, in level order, or why there is none. Without --by the one group is ()."""

    by: tuple[str, ...]
    results: Mapping[Cell, T | DataError]
    notices: tuple[Notice, ...]

    @cached_property
    def done(self) -> dict[Cell, T]:
        return {group: result for group, result in self.results.items() if not isinstance(result, DataError)}

    def then(self, step: Callable[[Cell, T], U]) -> Outcomes[U]:
        """One group's failure does not stop the others."""
        results: dict[Cell, U | DataError] = {}
        for group, result in self.results.items():
            try:
                results[group] = result if isinstance(result, DataError) else step(group, result)
            except DataError as error:
                if not self.by:
                    raise
                results[group] = error
        outcomes = Outcomes(self.by, results, self.notices)
        if not outcomes.done:
            group, first = next(iter(results.items()))
            assert isinstance(first, DataError)
            raise DataError(f"no group can be fitted. For {group_name(self.by, group)}, {first.message}", first.hint)
        return outcomes


def group_name(by: Sequence[str], group: Cell) -> str:
    return ", ".join(f"{column} = {level}" for column, level in zip(by, group))
