"""The random effects and errors that a model has already: fitted again on the sample, and what they leave to add."""

import numpy as np

from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair import errors
from lmcli.analysis.diagnose.repair.random_effects import with_effects
from lmcli.formula.spec import Roles
from lmcli.formula.terms import Formula


def with_structure(fit: Refit) -> Refit:
    """Unstructured errors are taken for an SD at each time and one correlation."""
    sample, formula, spec = fit.sample, fit.formula, fit.formula.errors
    if sample.refits_levels:
        terms = sorted(zip(formula.random, sample.rows.level_keys), key=lambda each: -len(np.unique(each[1])))
        for term, keys in terms:
            fit = with_effects(fit, keys, term.terms, term.intercept)
        if spec and spec.correlation in ("exchangeable", "unstructured"):
            fit = with_effects(fit, sample.rows.group_keys, ())
    if spec and spec.correlation == "ar1" and sample.has_neighbours:
        fit = errors.with_rho(fit)
    if spec and spec.of_fitted:
        fit = errors.with_power(fit, fit.fitted)
    for node in (each.parts[0] for each in (spec.terms if spec else ())):
        if isinstance(part := sample.part(node), str):
            fit = errors.by_level(fit, sample.factors[part])
        else:
            fit = errors.with_power(fit, sample.values(node))
    return fit


def can_take(kind: str, formula: Formula, roles: Roles) -> bool:
    """Whether a repair of this kind can be added to the model."""
    spec = formula.errors
    match kind:
        case "variance":
            return not (spec and (spec.terms or spec.of_fitted))
        case "autocorrelation":
            return not (formula.absorbed or (spec and spec.correlation) or (formula.random and not roles.unit))
        case "grouping":
            has_it = any(term.grouping == (roles.unit or roles.id,) for term in formula.random)
            return not (formula.absorbed or has_it or (spec and spec.correlation))
    return True
