"""From the user's options to fitted models: the one sequence that every command follows."""

from collections.abc import Sequence

from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.estimators.model import Estimator, FittedModel
from lmcli.estimators.ols import ols
from lmcli.estimators.solution import Solution
from lmcli.estimators.solver import solve
from lmcli.formula.spec import ModelSpec
from lmcli.inference.sandwich import with_sandwiches


def estimator_for(spec: ModelSpec) -> Estimator:
    return ols


def fit_models(study: Study, solutions: Outcomes[Sequence[Solution]]) -> Outcomes[Sequence[FittedModel]]:
    """A model for each solution, by the estimator and with the errors that the options ask for."""
    return with_sandwiches(study, estimator_for(study.spec)(study, solutions))


def fit_formula(study: Study) -> Outcomes[FittedModel]:
    """For a command that has one formula."""
    solutions = solve(study, lambda solver: [solver.solve(study.formulas[0])])
    return fit_models(study, solutions).then(lambda _, models: models[0])
