"""What `select` works out."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace

from lmcli.analysis.fit import FitResult, summarize
from lmcli.analysis.select.exhaustive import best_subsets
from lmcli.analysis.select.space import Scored, Space
from lmcli.analysis.select.stepwise import Step, walk
from lmcli.core.double_double import DoubleDouble
from lmcli.design.binding import terms_node
from lmcli.design.coding import Coding
from lmcli.design.cross_products import CrossProducts, Gram
from lmcli.design.extras import Extras, Folds
from lmcli.errors import DataError, UsageError, quoted
from lmcli.estimation.fit import Fit, fit_design
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.study import Study
from lmcli.formula.spec import CovarianceSpec, SearchSpec
from lmcli.formula.terms import Formula, Term, expand


@dataclass(frozen=True)
class Search:
    steps: list[Step]
    subsets: list[Scored]
    chosen: Scored
    fit: Fit


@dataclass(frozen=True)
class Validation:
    folds: int
    rmse: float
    r_squared: float
    times_chosen: Counter[Term]


@dataclass(frozen=True)
class Selection:
    candidates: Formula
    search: Search
    validation: Validation | None
    result: FitResult


def select(study: Study, errors: CovarianceSpec, spec: SearchSpec) -> Outcomes[Selection]:
    kept = _keep(study, spec.keep)
    candidates = study.formulas[0]

    def search(sample: CrossProducts) -> Search:
        space = Space(fit_design(study.design(candidates, sample, Coding.SEARCH), sample), kept)
        steps, subsets = [], []
        if spec.method == "exhaustive":
            subsets = best_subsets(space, spec.criterion, study.data.source.progress)
            chosen = min(subsets, key=lambda subset: round(subset.score(spec.criterion), 7))
        else:
            steps = walk(space, spec)
            chosen = steps[-1].model
        formula = replace(candidates, terms=tuple(candidates.terms[at] for at in sorted(chosen.terms)))
        return Search(steps, subsets, chosen, fit_design(study.design(formula, sample), sample))

    def solve(sample: CrossProducts) -> tuple[Search, Validation | None]:
        if spec.folds and (spec.folds > sample.n or len(sample.folds) < 2):
            raise DataError(f"{sample.n:,} rows are too few for --cv {spec.folds}", "Use fewer folds")
        found, fits = search(sample), []
        for fold in range(len(sample.folds)):
            study.data.source.progress("Cross-validating", fold / len(sample.folds))
            fits.append(search(sample.without_fold(fold)).fit)
        return found, _validation(found.chosen.space.full, fits) if fits else None

    solved = study.solve(solve, Extras(folds=Folds(spec.folds, spec.seed) if spec.folds else None))
    inferences = study.infer({group: [found.fit] for group, (found, _) in solved.done.items()}, errors)
    return solved.then(lambda group, result: Selection(candidates, *result, summarize(inferences(group)[0])))


def _keep(study: Study, texts: tuple[str, ...]) -> set[int]:
    """The kept terms' positions. One that is not yet a candidate becomes one."""
    if not texts:
        return set()
    formula = study.formulas[0]
    for text in texts:
        alone = expand(formula.response, terms_node((text,), study.data), list)
        if offsets := [offset for offset in alone.offsets if offset not in formula.offsets]:
            raise UsageError(
                f"--keep: offset({offsets[0]}) is not in the model",
                "Move it to -x or the formula. Every candidate model holds the offsets given there",
            )
        if not (alone.terms or alone.offsets or (text == "1" and formula.intercept)) or not alone.intercept:
            raise UsageError(f"--keep: {quoted(text)} is not a term to keep", "Name terms, as in --keep a a:b")
    wanted = {
        frozenset(term.parts): term for term in expand(formula.response, terms_node(texts, study.data), list).terms
    }
    known = {frozenset(term.parts) for term in formula.terms}
    terms = sorted(
        [*formula.terms, *(wanted[parts] for parts in wanted if parts not in known)], key=lambda term: len(term.parts)
    )
    study.formulas[0] = replace(formula, terms=tuple(terms))
    return {at for at, term in enumerate(terms) if frozenset(term.parts) in wanted}


def _validation(full: Fit, fits: list[Fit]) -> Validation:
    squares = sum(_held_out_squares(fit, gram) for fit, (_, gram) in zip(fits, full.sample.folds))
    r_squared = math.nan if full.has_flat_response else 1 - squares / (full.explained + full.rss)
    chosen = Counter(term for fit in fits for term in fit.design.formula.terms)
    return Validation(len(fits), math.sqrt(squares / full.n), r_squared, chosen)


def _held_out_squares(fit: Fit, gram: Gram) -> float:
    weights = fit.residual_weights
    if isinstance(gram, DoubleDouble):
        column = DoubleDouble.of(weights[:, None])
        terms = gram * column * column.T
        squares = math.fsum([*terms.high.ravel().tolist(), terms.low.sum()])
    else:
        squares = float(weights @ gram @ weights)
    return squares if squares > fit.noise**2 else 0.0
