"""What `fit` works out."""

from collections.abc import Sequence
from dataclasses import dataclass

from lmcli.analysis.fitting import fit_formula
from lmcli.analysis.warnings import about_model, about_tests
from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.errors import Notice
from lmcli.estimators.model import FittedModel
from lmcli.formula.hypothesis import Hypothesis, parse_hypothesis
from lmcli.formula.terms import Term
from lmcli.inference.terms import term_test
from lmcli.inference.wald import HypothesisTest, Test, hypothesis_test, overall_test


@dataclass(frozen=True)
class FitResult:
    model: FittedModel
    overall: Test
    factor_tests: dict[Term, Test]
    hypotheses: list[HypothesisTest]
    notices: list[Notice]


def fit(study: Study, hypotheses: Sequence[str] = ()) -> Outcomes[FitResult]:
    models = fit_formula(study)
    # Groups differ in their levels, and so in their coefficients.
    names = list(dict.fromkeys(name for model in models.done.values() for name in model.solution.design.names))
    parsed = [parse_hypothesis(text, names) for text in hypotheses]
    return models.then(lambda _, model: summarize(model, parsed))


def summarize(model: FittedModel, hypotheses: Sequence[Hypothesis] = ()) -> FitResult:
    solution, design = model.solution, model.solution.design
    overall = overall_test(model)
    factors = [term for term in design.formula.terms if design.schema.factors_of(term)]
    factor_tests = {term: term_test(model, term) for term in factors}
    tested = [hypothesis_test(model, hypothesis) for hypothesis in hypotheses]

    named = {"the overall F test": overall} if solution.df_model else {}
    # With classical errors a factor lacks a test only if it is aliased, which has a warning of its own.
    if model.covariance.is_robust:
        named |= {f"the F test of {term.label}": test for term, test in factor_tests.items()}
    named |= {f"the test of {each.text}": each.test for each in tested}
    notices = [*solution.sums.dropped.notices, *about_model(model), *about_tests(model, named)]
    return FitResult(model, overall, factor_tests, tested, notices)
