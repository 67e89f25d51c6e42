"""Models meeting data: the passes that are made, group by group, and when they must be precise."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from lmcli import limits
from lmcli.core.tails import loading_meanwhile
from lmcli.core.types import Cell, Keyed
from lmcli.data.blocks import Block
from lmcli.data.dataset import Dataset
from lmcli.data.levels import in_order
from lmcli.data.source import Source
from lmcli.design.basis import Basis
from lmcli.design.binding import bind
from lmcli.design.centring import Centring
from lmcli.design.coding import Coding
from lmcli.design.cross_product_pass import CrossProductPass, Sums
from lmcli.design.cross_products import CrossProducts, CrossProductsByGroup, out_of_range
from lmcli.design.design import Design
from lmcli.design.dropped import no_usable_rows
from lmcli.design.extras import Extras
from lmcli.design.frame import FrameBuilder
from lmcli.design.plan import plan
from lmcli.design.recipe import TermSchema
from lmcli.errors import DataError, counted, quoted
from lmcli.estimation.fit import Doubtful, Fit, fit_design
from lmcli.estimation.inference import Inference
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.robust import scorer
from lmcli.estimation.rows import RowModel, Rows
from lmcli.formula.spec import CovarianceSpec, ModelSpec
from lmcli.formula.syntax import Node, label
from lmcli.formula.terms import Formula

T = TypeVar("T")

# Below this much work a precise pass costs milliseconds, so it is always made.
_SMALL_PRODUCTS = 10**6
_FEW_GROUPS = 20
_FEW_COLUMNS = 200


# What a later pass keeps of a group's rows, by name: the fit to see them from, and what to make of them.
Visits = Mapping[Any, tuple[RowModel, Callable[[Rows], Any]]]


class Study:
    schema: TermSchema
    frames: FrameBuilder
    few_values: dict[Node, int]

    def __init__(self, data: Dataset, spec: ModelSpec) -> None:
        self.data = data
        self.formulas, self.roles = bind(spec, data)
        self._design = lru_cache(maxsize=64)(self._new_design)

    @staticmethod
    @contextmanager
    def of(source: Source, spec: ModelSpec) -> Iterator[Study]:
        with Dataset(source, spec.hints) as data:
            yield Study(data, spec)

    def solve(self, solve: Callable[[CrossProducts], T], extras: Extras = Extras()) -> Outcomes[T]:
        """Sums the data and solves each group, again from precise sums if plain ones leave doubt."""
        with loading_meanwhile():
            summing, samples = self.data.settled(partial(self._first_pass, extras))
        self.frames = replace(self.frames, reading=replace(self.frames.reading, checks_guesses=False))
        self.few_values = samples.few_values
        if not samples.rows_used:
            raise no_usable_rows(samples.all_dropped)
        ranks = [{level: at for at, level in enumerate(in_order(set(each)))} for each in zip(*samples.groups)]
        groups = sorted(samples.groups, key=lambda group: [rank[level] for rank, level in zip(ranks, group)])
        products = samples.rows_used * len(summing.recipe.monomials) ** 2
        is_small = products <= _SMALL_PRODUCTS and len(groups) <= _FEW_GROUPS

        def roughly(group: Cell, _: None) -> T | type[Doubtful]:
            self.data.source.progress("Fitting", None)
            sample = samples[group]
            try:
                return Doubtful if is_small and len(sample.basis) <= _FEW_COLUMNS else solve(sample)
            except Doubtful:
                return Doubtful

        outcomes: Outcomes[Any] = Outcomes(self.roles.by, dict.fromkeys(groups), tuple(samples.notices)).then(roughly)
        if any(result is Doubtful for result in outcomes.results.values()):
            precise = self._pass(replace(summing, means=samples.means()))
            return outcomes.then(lambda group, result: solve(precise[group]) if result is Doubtful else result)
        return outcomes

    def design(self, formula: Formula, sample: CrossProducts, coding: Coding = Coding.TREATMENT) -> Design:
        return self._design(formula, sample.basis, coding)

    def fit(self, formula: Formula, sample: CrossProducts, coding: Coding = Coding.TREATMENT) -> Fit:
        design = self.design(formula, sample, coding)
        if len(design) > sample.n and design.occupied > sample.n:
            raise _too_few_rows(design, sample)
        return fit_design(design, sample)

    def revisit(self, work: Mapping[Cell, Visits], copies: int = 2, width: int = 0) -> dict[Cell, Any]:
        """Another pass, in which each group's rows are seen from its fit.

        Blocks are sized for work that makes so many copies of a row, or `width` values from it."""
        if not work:
            return {}
        task = partial(_for_each_group, self.frames, dict(work))
        width = max(width, self.schema.recipe.width) * copies
        return self.data.scan(self.frames.reading, task, width, roomy=bool(self.roles.by)) or {}

    def infer(self, fits: Mapping[Cell, Sequence[Fit]], errors: CovarianceSpec) -> Callable[[Cell], list[Inference]]:
        """Makes one pass, if any is needed, for the standard errors of all the fits."""
        plans = {
            group: {
                at: (RowModel.of(fit), keep)
                for at, fit in enumerate(its)
                if (keep := scorer(fit, errors, self.roles.cluster))
            }
            for group, its in fits.items()
        }
        width = max(len(fit.sample.basis) for its in fits.values() for fit in its) if errors.kind == "hac" else 0
        scores = self.revisit({group: plan for group, plan in plans.items() if plan}, width=width)

        def inferences(group: Cell) -> list[Inference]:
            return [
                Inference(fit, scores[group][at].covariance(fit, plans[group][at][0].lens))
                if at in plans[group]
                else Inference.classical(fit)
                for at, fit in enumerate(fits[group])
            ]

        return inferences

    def _new_design(self, formula: Formula, basis: Basis, coding: Coding) -> Design:
        return Design(formula, self.schema, basis, dict(self.roles.references), coding)

    def _first_pass(self, extras: Extras) -> tuple[CrossProductPass, CrossProductsByGroup]:
        self.schema, self.frames = plan(self.data, self.formulas, self.roles, extras.for_anova)
        recipe = self.schema.recipe
        block = self.data.first_block(self.frames.reading, min(2 * len(recipe.monomials), 2000) + 100)
        values = self.frames.frame(block).values if block else np.zeros((len(recipe.variables), 0))
        largest = np.abs(values).max(axis=1, initial=0)
        if (tiny := (largest > 0) & (largest < 1 / limits.MAGNITUDE)).any():
            raise out_of_range(label(recipe.variables[tiny.argmax()]))
        responses = {formula.response for formula in self.formulas}
        # The pilot alters the last variable, which must be the response and nothing else.
        with_pilot = responses == {recipe.variables[-1]} and len(recipe.variables) > self.schema.covariates
        centring = Centring.from_sample(recipe, values, with_pilot and not self.roles.by)
        summing = CrossProductPass(self.frames, recipe, centring, None, extras)
        return summing, self._pass(summing)

    def _pass(self, summing: CrossProductPass) -> CrossProductsByGroup:
        width = self.schema.recipe.width * (1 if summing.means is None else 4)
        sums = self.data.scan(self.frames.reading, summing, width) or Sums(summing)
        sums.notices |= sums.screening.check(self.data, self.frames.reading, self.frames.by)
        return CrossProductsByGroup(sums, summing)


def _for_each_group(frames: FrameBuilder, work: dict[Cell, Visits], block: Block) -> Keyed:
    return Keyed(
        (group, Keyed((name, keep(Rows(model, frame))) for name, (model, keep) in work[group].items()))
        for group, frame in frames.frame(block).groups(frames.by)
        if group in work
    )


def _too_few_rows(design: Design, sample: CrossProducts) -> DataError:
    problem = f"the model has more columns ({len(design):,}) than usable rows ({sample.n:,})"
    if sample.dropped.total:
        problem += f"; {counted(sample.dropped.total, 'row')} dropped for {sample.dropped.reason}"
    widest = max(design.levels, key=lambda name: len(design.levels[name]), default=None)
    if widest and 2 * len(design.levels[widest]) > sample.n:
        return DataError(
            problem, f"{quoted(widest)} has {len(design.levels[widest]):,} levels: if it is an ID, leave it out"
        )
    return DataError(problem, "Use fewer terms, or let lmcli select choose among them")
