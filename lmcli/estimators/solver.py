"""Solves each group's models from the cheapest sums that are accurate enough.

1. The plain sums of the first pass serve for most models.
2. Where columns look aliased, one light pass over the rows tries to prove that they are.
3. Whatever is still in doubt is solved from a pass in double-double.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell
from lmcli.design.coding import Coding
from lmcli.design.cross_products import CrossProducts
from lmcli.design.design import Design
from lmcli.design.study import Study, Together
from lmcli.errors import DataError, counted, quoted
from lmcli.estimators.alias_proof import AliasSums, proved
from lmcli.estimators.refinement import NeedsRefinement, is_accurate, suspected_aliases
from lmcli.estimators.solution import Solution
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen

T = TypeVar("T")

# Below this much work a precise pass costs milliseconds, so it is always made.
_SMALL_PRODUCTS = 10**6
_FEW_GROUPS = 20
_FEW_COLUMNS = 200


class Solver:
    """Solves formulas on one group's cross-products. It raises NeedsRefinement where those will not do."""

    def __init__(self, study: Study, sums: CrossProducts) -> None:
        self._study, self.sums = study, sums
        self.solutions: dict[tuple[Formula, Coding], Solution] = {}

    def solve(self, formula: Formula, coding: Coding = Coding.TREATMENT) -> Solution:
        """Aliases are taken on trust, and proved afterwards."""
        if (formula, coding) not in self.solutions:
            design = self._study.design(formula, self.sums.basis, coding)
            if len(design) > self.sums.n and design.occupied > self.sums.n:
                raise _too_few_rows(design, self.sums)
            solution = Solution.of(design, self.sums)
            self.solutions[formula, coding] = _reference_aliased(solution) if coding is Coding.TREATMENT else solution
        if not is_accurate(self.solutions[formula, coding]):
            raise NeedsRefinement
        return self.solutions[formula, coding]

    @property
    def unproved(self) -> dict[tuple[Formula, Coding], Solution]:
        return {key: solution for key, solution in self.solutions.items() if len(suspected_aliases(solution))}


def _reference_aliased(solution: Solution) -> Solution:
    """Where a term with all of a factor's levels is short of rank, it is the reference level's column that goes."""
    design, aliased = solution.design, ~solution.kept
    if not aliased.any():
        return solution
    short = {
        term: aliased[references].sum()
        for term, own in design.columns_by_term.items()
        if aliased[own].sum() > aliased[references := design.reference_columns(term)].sum() < len(references)
    }
    while short:
        design = Design(design.formula, design.schema, design.basis, design.references, reference_last=frozenset(short))
        other = Solution.of(design, solution.sums)
        gained = {
            term: before
            for term, before in short.items()
            if (~other.kept[design.reference_columns(term)]).sum() > before
        }
        if gained == short:
            return other
        short = gained
    return solution


def solve_without_proof(design: Design, sums: CrossProducts) -> Solution:
    """For sums that no pass can follow up, such as those of all folds but one."""
    solution = Solution.of(design, sums)
    if len(suspected_aliases(solution)) or not is_accurate(solution):
        raise NeedsRefinement
    return solution


class _Solved(Frozen, Generic[T]):
    result: T


def solve(study: Study, work: Callable[[Solver], T]) -> Outcomes[T]:
    """Does the work for each group, and does it again whenever its sums have had to be improved."""
    groups = study.groups
    products = study.sums.rows_used * len(study.schema.recipe.monomials) ** 2
    is_small = products <= _SMALL_PRODUCTS and len(groups.results) <= _FEW_GROUPS
    awaiting_proof: dict[Cell, Solver] = {}

    def attempt(solver: Solver) -> _Solved[T] | None:
        study.data.source.progress("Fitting", None)
        try:
            return _Solved(work(solver))
        except NeedsRefinement:
            return None

    def from_plain_sums(group: Cell, _: None) -> _Solved[T] | None:
        solver = Solver(study, study.plain_sums(group))
        solved = None if is_small and len(solver.sums.basis) <= _FEW_COLUMNS else attempt(solver)
        if solved and solver.unproved:
            awaiting_proof[group] = solver
            return None
        return solved

    outcomes = groups.then(from_plain_sums)
    # A precise pass that is needed anyway settles the aliases too.
    if awaiting_proof and all(solved or group in awaiting_proof for group, solved in outcomes.done.items()):
        solvers = _with_aliases_proved(study, awaiting_proof)
        outcomes = outcomes.then(lambda group, solved: attempt(solvers[group]) if group in solvers else solved)
    precise = study.plain_sums if all(outcomes.done.values()) else study.precise_sums()
    return outcomes.then(lambda group, solved: solved.result if solved else work(Solver(study, precise(group))))


def _with_aliases_proved(study: Study, solvers: dict[Cell, Solver]) -> dict[Cell, Solver]:
    """Those of the solvers whose aliases all turn out to be exact."""
    work = {
        group: Together({key: AliasSums.of(solution) for key, solution in solver.unproved.items()})
        for group, solver in solvers.items()
    }
    most = max(len(suspected_aliases(each)) for solver in solvers.values() for each in solver.solutions.values())
    found = {}
    for group, totals in study.revisit(work, width=most).items():
        solver = solvers[group]
        exact = {key: each for key, total in totals.items() if (each := proved(solver.solutions[key], total.value))}
        if len(exact) == len(totals):
            solver.solutions |= exact
            found[group] = solver
    return found


def _too_few_rows(design: Design, sums: CrossProducts) -> DataError:
    problem = f"the model has more columns ({len(design):,}) than usable rows ({sums.n:,})"
    if sums.dropped.total:
        problem += f"; {counted(sums.dropped.total, 'row')} dropped for {sums.dropped.reason}"
    widest = max(design.levels, key=lambda name: len(design.levels[name]), default=None)
    if widest and 2 * len(design.levels[widest]) > sums.n:
        hint = f"{quoted(widest)} has {len(design.levels[widest]):,} levels: if it is an ID, leave it out"
        return DataError(problem, hint)
    return DataError(problem, "Use fewer terms, or let lmcli select choose among them")
