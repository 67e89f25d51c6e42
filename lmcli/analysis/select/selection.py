"""What `select` works out."""

from __future__ import annotations

import math
from collections import Counter

from msgspec.structs import replace

from lmcli.analysis.fit import FitResult, summarize
from lmcli.analysis.fitting import fit_models
from lmcli.analysis.select.exhaustive import best_subsets
from lmcli.analysis.select.space import Scored, Space
from lmcli.analysis.select.stepwise import Step, walk
from lmcli.core.double_double import DoubleDouble
from lmcli.core.outcomes import Outcomes
from lmcli.design.coding import Coding
from lmcli.design.cross_products import CrossProducts, Gram
from lmcli.design.extras import Extras, Folds
from lmcli.design.inputs.binding import kept_terms
from lmcli.design.study import Study
from lmcli.errors import DataError
from lmcli.estimators.solution import Solution
from lmcli.estimators.solver import Solver, solve, solve_without_proof
from lmcli.formula.spec import SearchSpec
from lmcli.formula.terms import Formula, Term
from lmcli.frozen import Frozen


class Search(Frozen):
    steps: list[Step]
    subsets: list[Scored]
    chosen: Scored
    solution: Solution


class Validation(Frozen):
    folds: int
    rmse: float
    r_squared: float
    times_chosen: Counter[Term]


class Selection(Frozen):
    candidates: Formula
    search: Search
    validation: Validation | None
    result: FitResult


def extras(spec: SearchSpec, saves: bool) -> Extras:
    return Extras(folds=Folds(spec.folds, spec.seed) if spec.folds else None, revisits=saves)


def select(study: Study, spec: SearchSpec) -> Outcomes[Selection]:
    candidates = study.formulas[0]
    kept = set(map(candidates.terms.index, kept_terms(candidates, study.spec.keep, study.data)))

    def search(sums: CrossProducts) -> Search:
        space = Space(solve_without_proof(study.design(candidates, sums.basis, Coding.SEARCH), sums), kept)
        steps, subsets = [], []
        if spec.method == "exhaustive":
            subsets = best_subsets(space, spec.criterion, study.data.source.progress)
            chosen = min(subsets, key=lambda subset: round(subset.score(spec.criterion), 7))
        else:
            steps = walk(space, spec)
            chosen = steps[-1].model
        formula = replace(candidates, terms=tuple(candidates.terms[at] for at in sorted(chosen.terms)))
        return Search(steps, subsets, chosen, solve_without_proof(study.design(formula, sums.basis), sums))

    def cross_validate(full: Solution) -> Validation:
        sums, squares, chosen = full.sums, 0.0, Counter[Term]()
        for number, fold in enumerate(sums.folds):
            study.data.source.progress("Cross-validating", number / len(sums.folds))
            held_out = fold()
            solution = search(sums - held_out).solution
            squares += _held_out_squares(solution, held_out.gram)
            chosen.update(solution.design.formula.terms)
        r_squared = math.nan if full.has_constant_response else 1 - squares / (full.explained + full.rss)
        return Validation(len(sums.folds), math.sqrt(squares / full.n), r_squared, chosen)

    def search_and_validate(solver: Solver) -> tuple[Search, Validation | None]:
        sums = solver.sums
        if spec.folds and (spec.folds > sums.n or len(sums.folds) < 2):
            raise DataError(f"{sums.n:,} rows are too few for --cv {spec.folds}", "Use fewer folds")
        found = search(sums)
        return found, cross_validate(found.chosen.space.full) if spec.folds else None

    solved = solve(study, search_and_validate)
    models = fit_models(study, solved.then(lambda _, result: [result[0].solution]))
    return models.then(lambda group, its: Selection(candidates, *solved.done[group], summarize(its[0])))


def _held_out_squares(solution: Solution, gram: Gram) -> float:
    weights = solution.residual_in_basis
    if isinstance(gram, DoubleDouble):
        column = DoubleDouble.of(weights[:, None])
        terms = gram * column * column.T
        squares = math.fsum([*terms.high.ravel().tolist(), terms.low.sum()])
    else:
        squares = float(weights @ gram @ weights)
    return squares if squares > solution.noise**2 else 0.0
