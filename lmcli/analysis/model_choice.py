"""Which of some compared models the data support: by tests where they form a ladder, and else by AIC and BIC."""

import math

from lmcli.analysis.compare import Comparison, Pair
from lmcli.frozen import Frozen
from lmcli.inference.wald import SIGNIFICANCE

# Criteria closer than this are commonly read as a tie.
_CLOSE = 2


class ChoiceByTests(Frozen):
    """The largest model that improves on the one below it."""

    best: int
    # The model below and the one above, where there is one, each with the p-value of its test against the best.
    smaller: tuple[int, float] | None
    larger: tuple[int, float] | None


class Ranking(Frozen):
    """By one criterion. A model with no likelihood has NaN, and no rank."""

    values: list[float]

    @property
    def ranks(self) -> list[int | None]:
        values = self.values
        return [None if math.isnan(value) else 1 + sum(other < value - 1e-7 for other in values) for value in values]

    @property
    def best(self) -> int:
        return self.values.index(min(self.values))

    @property
    def lead(self) -> float:
        return sorted(self.values)[1] - min(self.values)

    @property
    def is_close(self) -> bool:
        return self.lead < _CLOSE


def ranking(comparison: Comparison, criterion: str) -> Ranking:
    return Ranking([candidate.likelihood.criterion(criterion) for candidate in comparison.candidates])


def choice_by_tests(pairs: list[Pair]) -> ChoiceByTests | None:
    """None unless each model is nested in the next, or each in the one before."""
    rising = pairs if pairs[0].full > pairs[0].reduced else pairs[::-1]
    p_values = [pair.p_value for pair in rising if not math.isnan(pair.p_value)]
    if len(p_values) < len(pairs) or len({pair.full - pair.reduced for pair in pairs}) > 1:
        return None
    climbed = max((at + 1 for at, p in enumerate(p_values) if p < SIGNIFICANCE), default=0)
    return ChoiceByTests(
        rising[climbed - 1].full if climbed else rising[0].reduced,
        (rising[climbed - 1].reduced, p_values[climbed - 1]) if climbed else None,
        (rising[climbed].full, p_values[climbed]) if climbed < len(rising) else None,
    )
