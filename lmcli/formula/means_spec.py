"""Which marginal means the user asked for, and how to compare them."""

import re
from collections.abc import Sequence

from lmcli.formula.syntax import split_outside
from lmcli.frozen import Frozen

ADJUSTMENTS = ("tukey", "dunnett", "holm", "bonferroni", "none")


class MeansSpec(Frozen):
    # a, a:b or a | b. A model of one factor needs none.
    text: str | None = None
    # Columns, each with the value to hold it at.
    at: tuple[tuple[str, str], ...] = ()
    against: str | None = None
    adjust: str | None = None

    @property
    def adjustment(self) -> str:
        return self.adjust or ("tukey" if self.against is None else "dunnett")

    def names(self, factors: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those whose levels are compared, and those within which. Each is spelled as in `factors`, if it is there."""
        if self.text is None:
            return list(factors) * (len(factors) == 1), []
        if (whole := spelled(self.text, factors)) in factors:
            return [whole], []
        compared, *within = (
            [spelled(name, factors) for name in split_outside(side, ":")] for side in split_outside(self.text, "|")
        )
        return compared, [name for names in within for name in names]

    def factors(self, factors: Sequence[str]) -> tuple[str, ...]:
        """All of them that the means tell apart or hold at a level."""
        compared, within = self.names(factors)
        named = [*compared, *within, *(spelled(name, factors) for name, _ in self.at)]
        return tuple(name for name in dict.fromkeys(named) if name in factors)


def written(compared: Sequence[str], within: Sequence[str]) -> str:
    """As --means takes them."""
    sides = (
        [name if split_outside(name, ":|") == [name] else f"`{name}`" for name in side] for side in (compared, within)
    )
    return " | ".join(":".join(side) for side in sides if side)


def spelled(name: str, known: Sequence[str]) -> str:
    """An exact match wins; else case, spaces, backticks and factor() are ignored."""

    def folded(text: str) -> str:
        return re.sub(r"^(?:factor|c)\((.*)\)$", r"\1", re.sub(r"[\s`]", "", text).casefold())

    name = name.strip()
    return name if name in known else next((each for each in known if folded(each) == folded(name)), name)
