"""From the user's options to fitted models: the one sequence that every command follows."""

from collections.abc import Sequence
from functools import partial

from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.estimators.model import Estimator, FittedModel
from lmcli.estimators.ols import ols
from lmcli.estimators.solution import Solution
from lmcli.estimators.solver import solve


def estimator_for(study: Study, method: str) -> Estimator:
    if any(formula.has_variances for formula in study.formulas):
        from lmcli.estimators.mixed.estimator import mixed

        return partial(mixed, method=study.spec.method or method)
    if study.formulas[0].instruments:
        from lmcli.estimators.two_stage import two_stage

        return two_stage
    return ols


def fit_models(
    study: Study, solutions: Outcomes[Sequence[Solution]], method: str = "reml"
) -> Outcomes[Sequence[FittedModel]]:
    """A model for each solution, by the estimator and with the errors that the options ask for.

    `method` estimates any variance parameters, if the options do not say."""
    models = estimator_for(study, method)(study, solutions)
    if study.spec.covariance.kind == "classical":
        return models
    from lmcli.inference.sandwich import with_sandwiches

    return with_sandwiches(study, models)


def fit_formula(study: Study) -> Outcomes[FittedModel]:
    """For a command that has one formula."""
    solutions = solve(study, lambda solver: [solver.solve(study.formulas[0])])
    return fit_models(study, solutions).then(lambda _, models: models[0])
