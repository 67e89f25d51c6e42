"""The points that the figures of `diagnose` show."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.core.tails import normal_quantile, order_statistic_bounds
from lmcli.core.types import Floats, Ints
from lmcli.formula.syntax import label

_LABELLED = 3
_MOST_COVARIATES = 8


class PlotData:
    """The notable rows, and after them the rest of the sample."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        solution, notable, sample = diagnosis.solution, diagnosis.evidence.notable, diagnosis.sample
        rows = notable.followed_by(sample)
        self.rank, self.title, self._n, self._notable = (
            solution.rank,
            str(solution.design.formula),
            solution.n,
            len(notable),
        )
        self.measures = rows.measures(diagnosis.evidence.scale)
        offsets = [solution.design.schema.position_of(offset) for offset in solution.design.formula.offsets]
        self.fitted = rows.fitted + rows.values[offsets].sum(axis=0)
        # A trend through the extremes of a sample would overstate them.
        self.typical = slice(len(notable) if len(rows) < solution.n else 0, None)
        self.is_weighted = diagnosis.evidence.sums.moments.q_by_q is not None
        self.names = [name or str(line) for name, line in zip(notable.ids, notable.lines)]

        covariates, variables = diagnosis.checks.most_curved, solution.design.schema.recipe.variables
        shown = covariates[:_MOST_COVARIATES]
        self.covariates = {label(x): values for x, values in zip(variables, rows.values) if x in shown}
        factors = list(zip(solution.design.schema.recipe.factors, rows.labels))[:4]
        self.factors = {name: (solution.design.basis.levels[name], labels) for name, labels in factors}
        notes = [
            f"A sample of {len(rows):,} of {solution.n:,} rows that keeps the extremes; the tests use all rows."
        ] * (len(rows) < solution.n)
        notes += [f"The {len(shown)} most curved of {len(covariates)} covariates are shown."] * (
            len(shown) < len(covariates)
        )
        self.note = " ".join(notes)

    def largest(self, sizes: Floats) -> Ints:
        """The few notable rows to label."""
        return np.argsort(-np.nan_to_num(sizes[: self._notable]), kind="stable")[:_LABELLED]

    @cached_property
    def order(self) -> Ints:
        """The rows that have a studentized residual, sorted by it."""
        values = self.measures.studentized_internal
        return np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]

    @cached_property
    def _shares(self) -> Floats:
        """Of all rows, the share below each. A notable row stands for itself, and a sampled one for many."""
        sampled = len(self.fitted) - self._notable
        counts = np.where(self.order < self._notable, 1, (self._n - self._notable) / max(sampled, 1))
        return (counts.cumsum() - counts / 2) / counts.sum()

    @property
    def quantiles(self) -> tuple[Floats, Floats]:
        return normal_quantile(self._shares), self.measures.studentized_internal[self.order]

    @property
    def band(self) -> tuple[Floats, Floats]:
        """Where 95% of each normal order statistic lies."""
        return order_statistic_bounds(self._shares, self._n if len(self.fitted) < self._n else len(self.order))


def running_means(x: Floats, y: Floats) -> tuple[list[float], list[float]]:
    """Means of overlapping stretches, as a guide for the eye."""
    order = np.argsort(x)[~np.isnan(y[np.argsort(x)])]
    bins = np.array_split(order, int(np.clip(len(order) // 8, 1, 14)))
    stretches = [np.concatenate(pair) for pair in pairwise(bins)]
    return [x[rows].mean() for rows in stretches], [y[rows].mean() for rows in stretches]
