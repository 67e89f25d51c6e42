"""The points that the figures of `diagnose` show."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.measures import cook_contour
from lmcli.core.smoother import smoothed
from lmcli.core.tails import normal_quantile, order_statistic_bounds
from lmcli.core.types import Floats, Ints
from lmcli.formula.syntax import columns_in, label
from lmcli.frozen import Frozen

_LABELLED = 3
_MOST_COVARIATES = 8
_MOST_ADDED = 6


class AddedVariable(Frozen):
    """A term and the response, each less what the other terms explain of it. The slope is the term's coefficient."""

    name: str
    x: Floats
    y: Floats

    @property
    def slope(self) -> float:
        return float(self.x @ self.y / (self.x @ self.x))


class PlotData:
    """The notable rows, and after them the rest of the sample."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        solution, notable, sample = diagnosis.solution, diagnosis.evidence.notable, diagnosis.sample
        rows = notable.followed_by(sample)
        self._n, self._notable = solution.n, len(notable)
        self.title, self.response = str(solution.design.formula), label(solution.design.formula.response)
        self.measures = rows.measures(diagnosis.evidence.scale)
        # Those that the text quotes. A row that is alone off an exact fit has only the internal one.
        external = self.measures.studentized_external
        self.studentized = np.where(np.isnan(external), self.measures.studentized_internal, external)
        self.fitted = rows.fitted + solution.design.offset_in(rows.values)
        # A trend through the extremes of a sample would overstate them.
        self._typical = slice(len(notable) if len(rows) < solution.n else 0, None)
        self.is_weighted = diagnosis.evidence.sums.moments.q_by_q is not None
        self.names = [name or str(line) for name, line in zip(notable.ids, notable.lines)]

        self._fit, covariates = diagnosis.refit_on(rows), diagnosis.checks.most_curved
        shown = covariates[:_MOST_COVARIATES]
        in_order = (term.covariate for term in diagnosis.checks.sums.curvature.terms)
        self.covariates = {label(x): self._fit.sample.values(x) for x in in_order if x in shown}
        factors = list(zip(solution.design.schema.recipe.factors, rows.labels))[:4]
        self.factors = {name: (solution.design.basis.levels[name], labels) for name, labels in factors}
        notes = [
            f"A sample of {len(rows):,} of {solution.n:,} rows that keeps the extremes; the tests use all rows."
        ] * (len(rows) < solution.n)
        notes += [f"The {len(shown)} most curved of {len(covariates)} covariates are shown."] * (
            len(shown) < len(covariates)
        )
        self.note = " ".join(notes)

    @cached_property
    def added_variables(self) -> list[AddedVariable]:
        """Of the covariates that are in one term only. Only a model that is refitted exactly has them."""
        fit = self._fit
        terms, found = fit.formula.terms, list[AddedVariable]()
        for term in terms if not (fit.sample.held or fit.held_rank or fit.formula.has_variances) else ():
            others = tuple(other for other in terms if other != term)
            shared = set(columns_in(*term.parts)) & set(columns_in(*(part for each in others for part in each.parts)))
            if term.label in self.covariates and not shared and len(found) < _MOST_ADDED:
                rest = replace(fit, formula=replace(fit.formula, terms=others))
                if rest.rank < fit.rank:
                    x, q = rest.whitened(self.covariates[term.label]), rest.q.dense
                    found.append(AddedVariable(term.label, x - (q @ x) @ q, rest.residuals))
        return found

    def trend(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        return smoothed(x[self._typical], y[self._typical], x.min(), x.max())

    def cook_contour(self, distance: float, leverage: Floats) -> Floats:
        return cook_contour(distance, self.measures.scale, leverage)

    def largest(self, sizes: Floats) -> Ints:
        """The few notable rows to label."""
        return np.argsort(-np.nan_to_num(sizes[: self._notable]), kind="stable")[:_LABELLED]

    @cached_property
    def order(self) -> Ints:
        """The rows that have a studentized residual, sorted by it."""
        values = self.studentized
        return np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]

    @cached_property
    def _shares(self) -> Floats:
        """Of all rows, the share below each. A notable row stands for itself, and a sampled one for many."""
        sampled = len(self.fitted) - self._notable
        counts = np.where(self.order < self._notable, 1, (self._n - self._notable) / max(sampled, 1))
        return (counts.cumsum() - counts / 2) / counts.sum()

    @property
    def quantiles(self) -> tuple[Floats, Floats]:
        return normal_quantile(self._shares), self.studentized[self.order]

    @property
    def band(self) -> tuple[Floats, Floats]:
        """Where 95% of each normal order statistic lies."""
        return order_statistic_bounds(self._shares, self._n if len(self.fitted) < self._n else len(self.order))
