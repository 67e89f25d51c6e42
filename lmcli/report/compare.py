"""The tables and screen of `compare`."""

import math
from collections.abc import Iterator

import numpy as np

from lmcli.analysis.compare import Comparison, Pair
from lmcli.estimation.inference import FTest
from lmcli.formula.spec import Roles
from lmcli.report.fit import NOT_ESTIMABLE, NOT_ESTIMABLE_NOTE, TEST_HEADINGS, heading, test_fields
from lmcli.report.model import Paragraph, Report, Table, Text, View
from lmcli.report.numbers import beside_error, is_undefined, p_is, significant

_CHANCE = 0.05
# Criteria closer than this are commonly read as a tie.
_CLOSE = 2


def compare_report(comparison: Comparison, roles: Roles) -> Report:
    fits = [candidate.inference.fit for candidate in comparison.candidates]
    criteria = [candidate.criteria for candidate in comparison.candidates]
    ranks = [_ranks([each[at] for each in criteria]) for at in (1, 2)]
    models = (
        (at + 1, str(fit.design.formula), fit.rank, fit.df_residual, fit.rss, fit.r_squared, fit.adj_r_squared)
        + criteria[at]
        + (ranks[0][at], ranks[1][at])
        for at, fit in enumerate(fits)
    )
    tests = (
        (
            pair.reduced + 1,
            pair.full + 1,
            *test_fields(pair.test),
            pair.likelihood_ratio,
            pair.likelihood_p_value,
            pair.relation,
        )
        for pair in comparison.pairs
    )
    tables = {
        "summary": Table.record(
            n=fits[0].n, n_dropped=fits[0].sample.dropped.total, conclusion=_conclusion(comparison)
        ),
        "models": Table.of(
            "model formula rank df_residual rss r_squared adj_r_squared log_likelihood aic bic aic_rank bic_rank",
            models,
        ),
        "tests": Table.of("reduced full f df1 df2 p_value lr lr_p_value relation", tests),
        "coefficients": _side_by_side(comparison),
    }
    return Report(tables, "models", lambda: _paragraphs(comparison, tables, roles), comparison.notices)


def _ranks(values: list[float]) -> list[int | None]:
    return [None if math.isnan(value) else 1 + sum(other < value - 1e-7 for other in values) for value in values]


def _side_by_side(comparison: Comparison) -> Table:
    by_name = []
    for candidate in comparison.candidates:
        estimates = candidate.inference.coefficients
        values = zip(estimates.estimate.tolist(), estimates.std_error.tolist(), estimates.p_value.tolist())
        by_name.append(dict(zip(candidate.inference.fit.design.names, values)))
    columns = [f"{name}_{at + 1}" for at in range(len(by_name)) for name in ("estimate", "std_error", "p_value")]
    rows = (
        (name, *(value for model in by_name for value in model.get(name, (None,) * 3)))
        for name in dict.fromkeys(name for model in by_name for name in model)
    )
    return Table.of(" ".join(["term", *columns]), rows)


def _as_in_papers(comparison: Comparison, table: Table) -> Paragraph:
    fits = [candidate.inference.fit for candidate in comparison.candidates]
    marked = [{fit.design.names[at] for at in np.flatnonzero(fit.kept & ~fit.estimable)} for fit in fits]

    def lines(name: str, *values: float | None) -> Iterator[tuple[str, ...]]:
        models = list(zip(values[::3], values[1::3], (NOT_ESTIMABLE * (name in names) for names in marked)))
        yield name, *("" if value is None else beside_error(value, error) + mark for value, error, mark in models)
        yield "", *("" if is_undefined(error) else f"({significant(error)})" for _, error, _ in models)

    models = [f"Model {at + 1}" for at in range(len(fits))]
    stacked = Table(("term", *models), [line for row in table.rows for line in lines(*row)])
    view = View(stacked, {"term": "Estimate (std. error)", **dict(zip(models, models))}, numeric=models)
    return [view, NOT_ESTIMABLE_NOTE] if any(marked) else [view]


def _paragraphs(comparison: Comparison, tables: dict[str, Table], roles: Roles) -> list[Paragraph]:
    first = comparison.candidates[0].inference
    is_robust = any(each.inference.covariance.matrix is not None for each in comparison.candidates)
    formulas = [Text(f"Model {number}: {formula}", "title") for number, formula, *_ in tables["models"].rows]
    models = {"model": "Model", "rank": "Rank", "rss": "RSS", "r_squared": "R²", "adj_r_squared": "Adj. R²"}
    models |= {"log_likelihood": "Log-lik.", "aic": "AIC", "bic": "BIC"}
    if any(pair.nesting is None for pair in comparison.pairs):
        models |= {"aic_rank": "By AIC", "bic_rank": "By BIC"}
        del models["log_likelihood"]
    scale = [Text(f"AIC and BIC are on the scale of {comparison.common_scale}; RSS and R² are each model's own.")]
    tests = {"reduced": "Reduced", "full": "Full", **TEST_HEADINGS}
    tests |= {"f": "Wald F"} if is_robust else {"lr": "LR", "lr_p_value": "LR p"}
    nested = Table(tables["tests"].columns, [row for row in tables["tests"].rows if row[-1] == "nested"])
    return [
        [*formulas, *heading(first, roles)[1:]],
        _as_in_papers(comparison, tables["coefficients"]),
        [View(tables["models"], models), *scale * bool(comparison.common_scale)],
        [View(nested, tests)],
        [Text(tables["summary"].fields["conclusion"])],
    ]


def _conclusion(comparison: Comparison) -> str:
    pairs = comparison.pairs
    if all(pair.relation == "same" for pair in pairs):
        return "These are the same model, so the data cannot tell them apart."
    is_ladder = len({pair.full - pair.reduced for pair in pairs}) == 1
    if is_ladder and all(isinstance(pair.test, FTest) for pair in pairs):
        return _by_tests(pairs if pairs[0].full > pairs[0].reduced else pairs[::-1])
    lead = "The models are not all nested; " if any(pair.nesting is None for pair in pairs) else ""
    sentence = lead + _by_criteria(comparison)
    return sentence[0].upper() + sentence[1:]


def _by_tests(rising: list[Pair]) -> str:
    p_values = [test_fields(pair.test)[-1] for pair in rising]
    climbed = max((at + 1 for at, p in enumerate(p_values) if p < _CHANCE), default=0)
    reasons = []
    if climbed:
        reasons.append(f"it fits better than model {rising[climbed - 1].reduced + 1} ({p_is(p_values[climbed - 1])})")
    if climbed < len(rising):
        reasons.append(f"model {rising[climbed].full + 1} adds no more than chance might ({p_is(p_values[climbed])})")
    best = rising[climbed - 1].full if climbed else rising[0].reduced
    return f"The data support model {best + 1}: {', and '.join(reasons)}."


def _by_criteria(comparison: Comparison) -> str:
    _, *criteria = zip(*(candidate.criteria for candidate in comparison.candidates))
    if any(map(math.isnan, criteria[0])):
        return "not every model has a likelihood, so they cannot be ranked."
    (aic_best, aic_lead), (bic_best, bic_lead) = (
        (values.index(min(values)) + 1, sorted(values)[1] - min(values)) for values in criteria
    )
    if aic_best != bic_best:
        return f"the data do not decide: AIC prefers model {aic_best} and BIC model {bic_best}."
    doubt = ", which is too close to call" if min(aic_lead, bic_lead) < _CLOSE else ""
    return f"AIC and BIC both prefer model {aic_best}, by {aic_lead:.1f} and {bic_lead:.1f}{doubt}."
