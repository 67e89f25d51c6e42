"""Forward, backward and stepwise search."""

from __future__ import annotations

from lmcli.analysis.select.space import Change, Scored, Space, Subset
from lmcli.core.types import Unavailable
from lmcli.errors import DataError
from lmcli.formula.spec import SearchSpec
from lmcli.frozen import Frozen
from lmcli.inference.wald import FTest, Test

# As in R's step, a move must gain more than rounding.
_GAIN = 1e-7


class Step(Frozen):
    action: str
    term: int | None
    model: Scored
    test: Test = Unavailable("nothing has moved")


def walk(space: Space, search: SearchSpec) -> list[Step]:
    model = space.model(space.terms if search.method == "backward" else space.kept)
    if model.rank >= space.n:
        raise DataError(
            f"the search would start from {model.rank:,} columns, and there are only {space.n:,} rows",
            "Use --search forward or stepwise, and keep fewer terms",
        )
    steps, seen = [Step("start", None, model.scored)], {model.terms}
    while True:
        drops = model.removals() if search.method != "forward" else []
        adds = model.additions() if search.method != "backward" else []
        adds = [change for change in adds if change.df and model.rss and model.rank + change.df < space.n]
        move = _next_move(model, drops, adds, search)
        if move is None or model.terms ^ {move.term} in seen:
            return steps
        moved = space.model(model.terms ^ {move.term})
        seen.add(moved.terms)
        action, larger = ("drop", model) if move.term in model.terms else ("add", moved)
        steps.append(Step(action, move.term, moved.scored, _test(move, larger.rss, larger.rank, space.n)))
        model = moved


def _next_move(model: Subset, drops: list[Change], adds: list[Change], search: SearchSpec) -> Change | None:
    space = model.space
    if idle := [change for change in drops if not change.df]:
        return idle[-1]
    if search.criterion == "f":
        return _by_tests(model, drops, adds, search)
    scored = [
        (space.score(search.criterion, model.rss - sign * change.sum_of_squares, model.rank + sign * change.df), change)
        for sign, changes in ((-1, drops), (1, adds))
        for change in changes
    ]
    best = min((score for score, _ in scored), default=float("inf"))
    if best >= model.scored.score(search.criterion) - _GAIN and model.scored.score(search.criterion) < float("inf"):
        return None
    return next((change for score, change in scored if score <= best + _GAIN), None)


def _by_tests(model: Subset, drops: list[Change], adds: list[Change], search: SearchSpec) -> Change | None:
    def evidence(change: Change, added: bool) -> tuple[float, float]:
        """Smaller is stronger. F settles ties between p-values that are too small to tell apart."""
        rss = model.rss - added * change.sum_of_squares
        test = _test(change, rss, model.rank + added * change.df, model.space.n)
        if isinstance(test, Unavailable):
            return float(change.sum_of_squares <= model.space.full.noise**2), -float("inf")
        return test.p_value, -test.statistic

    weakest = max(drops, key=lambda change: evidence(change, added=False), default=None)
    if weakest and evidence(weakest, added=False)[0] > search.remove:
        return weakest
    strongest = min(adds, key=lambda change: evidence(change, added=True), default=None)
    return strongest if strongest and evidence(strongest, added=True)[0] < search.enter else None


def _test(change: Change, rss: float, rank: int, n: int) -> Test:
    """Against the larger model's residual variance."""
    if not change.df or rss <= 0:
        return Unavailable("the term adds nothing, or the fit is exact")
    return FTest.of(change.sum_of_squares / (rss / (n - rank)), change.df, n - rank)
