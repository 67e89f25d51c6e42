"""What `fit` works out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lmcli.analysis.fitting import fit_formula
from lmcli.analysis.warnings import about_instruments, about_model, about_tests
from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.errors import Notice
from lmcli.estimators.model import FittedModel, HasInstruments
from lmcli.formula.hypothesis import Hypothesis, parse_hypothesis
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen
from lmcli.inference.terms import term_test
from lmcli.inference.wald import HypothesisTest, Test, hypothesis_test, overall_test

if TYPE_CHECKING:
    from lmcli.inference.instruments import InstrumentTests


class FitResult(Frozen):
    model: FittedModel
    overall: Test
    factor_tests: dict[Term, Test]
    hypotheses: list[HypothesisTest]
    notices: list[Notice]
    instruments: InstrumentTests | None = None


def fit(study: Study, hypotheses: Sequence[str] = ()) -> Outcomes[FitResult]:
    models = fit_formula(study)
    # Groups differ in their levels, and so in their coefficients.
    names = list(dict.fromkeys(name for model in models.done.values() for name in model.solution.design.names))
    parsed = [parse_hypothesis(text, names) for text in hypotheses]
    results = models.then(lambda _, model: summarize(model, parsed))
    if instrumented := {group: model for group, model in models.done.items() if isinstance(model, HasInstruments)}:
        from lmcli.inference.instruments import instrument_tests

        tests = instrument_tests(study, instrumented)
        return results.then(lambda group, result: _with_instruments(result, tests[group]))
    return results


def _with_instruments(result: FitResult, tests: InstrumentTests) -> FitResult:
    named = {f"the first-stage F of {each.term}": each.test for each in tests.first_stages}
    notices = [*result.notices, *about_instruments(tests), *about_tests(result.model, named)]
    return replace(result, instruments=tests, notices=notices)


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
