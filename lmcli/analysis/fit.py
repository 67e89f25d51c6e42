"""What `fit` works out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmcli.analysis.reservations import reservations
from lmcli.core.types import Floats, Unavailable
from lmcli.design.design import Design
from lmcli.errors import Notice
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Inference, Test, added_directions
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.study import Study
from lmcli.formula.hypothesis import Hypothesis, parse_hypothesis
from lmcli.formula.scales import Scale
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import columns_in
from lmcli.formula.terms import Term


@dataclass(frozen=True)
class TestedHypothesis:
    text: str
    test: Test
    t: float


@dataclass(frozen=True)
class PercentEffect:
    """What one step of a column does to a logged response: the estimate, and its interval."""

    term: str
    step: str
    percents: Floats


@dataclass(frozen=True)
class FitResult:
    inference: Inference
    overall: Test
    factor_tests: dict[Term, Test]
    hypotheses: list[TestedHypothesis]
    notices: list[Notice]

    @property
    def fit(self) -> Fit:
        return self.inference.fit

    def percent_effects(self, level: float) -> list[PercentEffect]:
        design, coefficients = self.fit.design, self.inference.coefficients
        scale = Scale.of(design.formula.response)
        if scale is None or scale.log_of_base is None:
            return []
        effects, free = [], _terms_that_move_alone(design)
        rows = np.c_[coefficients.estimate, *coefficients.interval(level)]
        for column, values, is_estimable in zip(design.columns, rows, self.fit.estimable):
            if column.term not in free or not is_estimable:
                continue
            step, size = "+1" if column.monomial else "against the reference", 1.0
            if len(column.monomial) == 1:
                own_scale = Scale.of(design.basis.recipe.variables[column.monomial[0]])
                if own_scale and own_scale.log_of_base:
                    step, size = f"+1% in {own_scale.original}", np.log(1.01) / own_scale.log_of_base
            with np.errstate(over="ignore"):
                effects.append(PercentEffect(column.name, step, 100 * np.expm1(values * size * scale.log_of_base)))
        return effects


def _terms_that_move_alone(design: Design) -> set[Term]:
    """One step in such a term's column changes no other column, and so has one effect."""
    formula = design.formula
    uses = Counter(
        name for parts in (*(term.parts for term in formula.terms), formula.offsets) for name in columns_in(*parts)
    )
    return {
        term
        for term, own in design.columns_by_term.items()
        if len(term.parts) == 1
        and all(uses[name] == 1 for name in columns_in(*term.parts))
        and (design.reference_of(term) is not None if design.schema.factors_of(term) else len(own) == 1)
    }


def fit(study: Study, errors: CovarianceSpec, hypotheses: Sequence[str] = ()) -> Outcomes[FitResult]:
    fits = study.solve(lambda sample: study.fit(study.formulas[0], sample))
    # Groups differ in their levels, and so in their coefficients.
    names = list(dict.fromkeys(name for each in fits.done.values() for name in each.design.names))
    parsed = [parse_hypothesis(text, names) for text in hypotheses]
    inferences = study.infer({group: [each] for group, each in fits.done.items()}, errors)
    return fits.then(lambda group, _: summarize(inferences(group)[0], parsed))


def summarize(inference: Inference, hypotheses: Sequence[Hypothesis] = ()) -> FitResult:
    fit, design = inference.fit, inference.fit.design
    overall = inference.overall()
    factor_tests = {
        term: inference.of_zero(marginal_directions(fit, term))
        for term in design.formula.terms
        if design.schema.factors_of(term)
    }
    tested = [TestedHypothesis(each.text, *inference.of_hypothesis(each)) for each in hypotheses]
    named = {"the overall F test": overall} if fit.df_model else {}
    named |= {
        f"the F test of {term.label}": test
        for term, test in factor_tests.items()
        if inference.covariance.matrix is not None
    }
    named |= {f"the test of {each.text}": each.test for each in tested}
    return FitResult(inference, overall, factor_tests, tested, reservations(inference) + untested(fit, named))


def marginal_directions(fit: Fit, term: Term) -> Floats:
    """What a term adds to all the terms that do not contain it: type 2."""
    columns = fit.design.columns_by_term
    containing = [columns[other] for other in columns if term.is_margin_of(other)]
    return added_directions(fit, columns[term], np.concatenate(containing) if containing else None)


def untested(fit: Fit, tests: dict[str, Test]) -> list[Notice]:
    """An exact fit has one warning for all its tests."""
    return [
        Notice("test_unavailable", f"{name} is undefined: {test.reason}")
        for name, test in tests.items()
        if isinstance(test, Unavailable) and not fit.is_exact
    ]
