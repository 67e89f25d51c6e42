"""A model as the user typed it, before any column is looked up."""

import csv
import io
import re
from collections.abc import Iterable

from lmcli.frozen import Frozen

CHECKS = ("normality", "linearity", "variance", "outliers", "influence", "collinearity", "autocorrelation", "grouping")
# Those of a model with random effects only.
LEVEL_CHECKS = ("random_effects", "levels")


class ModelText(Frozen):
    """A whole formula, or a response and terms."""

    formula: str | None = None
    response: str | None = None
    terms: tuple[str, ...] = ()


class Roles(Frozen):
    """The columns that have a part to play beside the terms."""

    offset: str | None = None
    weights: str | None = None
    # The columns of each clustering. Until the data is known, each is one text as typed.
    clusters: tuple[tuple[str, ...], ...] = ()
    id: str | None = None
    by: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    references: tuple[tuple[str, str], ...] = ()
    # Factors whose cells stay as typed, so that 1.1 and 1.10 are two levels.
    texts: tuple[str, ...] = ()
    # Factors with the order of their levels.
    levels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    where: str | None = None
    time: str | None = None
    unit: str | None = None
    # Found in the data: the dates that the model takes as days, and the period in which the time's dates count.
    dates: tuple[str, ...] = ()
    period: str | None = None

    @property
    def cluster_columns(self) -> list[str]:
        return [name for clustering in self.clusters for name in clustering]

    @property
    def taken(self) -> list[str]:
        """A dot in a formula leaves these out."""
        return [
            name
            for name in (self.offset, self.weights, *self.cluster_columns, self.id, self.time, self.unit, *self.by)
            if name
        ]


class CovarianceSpec(Frozen):
    """Which standard errors: classical, hc0 to hc3, hac or cluster."""

    kind: str = "classical"
    lags: int | None = None

    @property
    def needs_leverage(self) -> bool:
        return self.kind in ("hc2", "hc3")


class ModelSpec(Frozen):
    models: tuple[ModelText, ...]
    intercept: bool = True
    roles: Roles = Roles()
    covariance: CovarianceSpec = CovarianceSpec()
    # ols, ml or reml. None leaves it to the estimator.
    method: str | None = None
    # Terms that a search may not drop. They join the model if it lacks them.
    keep: tuple[str, ...] = ()
    # Groupings that give every model a random intercept.
    random: tuple[str, ...] = ()
    # Terms that every model absorbs; and its instrumented terms with their instruments, as `x ~ z`.
    absorb: tuple[str, ...] = ()
    iv: str | None = None
    variance: str | None = None
    correlation: str | None = None
    command: str = "fit"

    @property
    def revisits(self) -> bool:
        """Whether its estimator or its errors are sure to make a later pass."""
        return self.covariance.kind != "classical"

    @property
    def needs_leverage(self) -> bool:
        return self.covariance.needs_leverage or self.command == "diagnose"

    @property
    def hints(self) -> set[str]:
        """Everything in it that may be a column's name."""
        texts = [text for model in self.models for text in (model.formula, model.response, *model.terms) if text]
        texts += [*self.random, *self.absorb, *self.roles.cluster_columns]
        texts += filter(None, [self.iv, self.variance, self.roles.weights, self.roles.offset, self.roles.where])
        pieces = [piece for text in texts for piece in [text, *text.split(","), *text.split("`")[1::2]]]
        unquoted = (" ".join(text.split("`")[::2]) for text in texts)
        words = [word for text in unquoted for word in re.findall(r"(?<![\w.])[^\W\d][\w.]*+(?!\()", text)]
        return {*pieces, *words, *self.roles.taken, *self.roles.factors, *self.roles.texts} - {"", ".", "0", "1"}


class SearchSpec(Frozen):
    method: str = "stepwise"
    criterion: str = "aic"
    enter: float = 0.05
    remove: float = 0.10
    folds: int | None = None
    seed: int = 1


def levels_text(column: str, levels: Iterable[str]) -> str:
    """The value of --levels. As in a CSV file, a level that holds a comma is in double quotes."""
    csv.writer(text := io.StringIO(), lineterminator="\r\n").writerow(levels)
    return f"{column}={text.getvalue()[:-2]}"
