"""The tables and screen of `compare`."""

from lmcli.analysis.coefficient import Coefficient
from lmcli.analysis.compare import Comparison, Pair
from lmcli.analysis.model_choice import ChoiceByTests, Ranking, choice_by_tests, ranking
from lmcli.estimators.model import HasSumsOfSquares
from lmcli.formula.spec import Roles
from lmcli.report.f_tests import TEST_HEADINGS, test_fields
from lmcli.report.fit import NOT_ESTIMABLE_NOTE
from lmcli.report.model import Paragraph, Report, Table, Text, Value, View
from lmcli.report.numbers import p_is
from lmcli.report.side_by_side import Aligned, Style, aligned, is_marked
from lmcli.report.summary import heading, residual_df, squares_fields

_REFERENCES = {
    "mixture": "A variance cannot be below 0, so the p of adding one comes from a mixture of two χ².",
    "conservative": "The p of adding several variances is conservative: the true one is smaller.",
}


def compare_report(comparison: Comparison, roles: Roles) -> Report:
    sums = comparison.candidates[0].model.solution.sums
    aic, bic = ranking(comparison, "aic"), ranking(comparison, "bic")
    models = []
    for at, candidate in enumerate(comparison.candidates):
        solution = candidate.model.solution
        size = str(solution.design.formula), solution.rank, residual_df(candidate.model)
        criteria = candidate.likelihood.log, aic.values[at], bic.values[at], aic.ranks[at], bic.ranks[at]
        models.append((at + 1, *size, *squares_fields(candidate.model).values(), *criteria))
    rows = aligned([Coefficient.all_of(candidate.model) for candidate in comparison.candidates])
    tables = {
        "summary": Table.record(
            n=sums.n,
            n_dropped=sums.dropped.total,
            conclusion=_conclusion(comparison),
            n_excluded=sums.dropped.excluded,
            omitted_lines=sums.dropped.omitted_lines,
        ),
        "models": Table.of(
            "model formula rank df_residual rss r_squared adj_r_squared log_likelihood aic bic aic_rank bic_rank",
            models,
        ),
        "tests": Table.of(
            "reduced full f df1 df2 p_value lr lr_p_value relation lr_reference", map(_test, comparison.pairs)
        ),
        "coefficients": _side_by_side(rows, len(models)),
    }
    return Report(tables, "models", lambda: _paragraphs(comparison, tables, rows, roles), comparison.notices)


def _test(pair: Pair) -> tuple[Value, ...]:
    ratio = pair.ratio
    f = test_fields(pair.test) if pair.test else (None, ratio.df if ratio else None, None, None)
    lr = (ratio.statistic, ratio.p_value) if ratio else (None, None)
    return pair.reduced + 1, pair.full + 1, *f, *lr, pair.relation, ratio.reference if ratio else None


def _side_by_side(rows: Aligned, models: int) -> Table:
    keys = ("estimate", "std_error", "p_value")
    columns = [f"{key}_{at + 1}" for at in range(models) for key in keys]
    values = [(name, *(each and getattr(each, key) for each in row for key in keys)) for name, row in rows.items()]
    return Table(("term", *columns), values)


def _as_in_papers(rows: Aligned, models: int) -> Paragraph:
    headings = [f"Model {at + 1}" for at in range(models)]
    lines = [("" if at else name, *line) for name, row in rows.items() for at, line in enumerate(Style().lines(row))]
    view = View(
        Table(("term", *headings), lines), {"term": "Estimate (std. error)", **dict(zip(headings, headings))}, headings
    )
    return [view, NOT_ESTIMABLE_NOTE] if any(is_marked(each) for row in rows.values() for each in row) else [view]


def _paragraphs(comparison: Comparison, tables: dict[str, Table], rows: Aligned, roles: Roles) -> list[Paragraph]:
    first = comparison.candidates[0].model
    is_robust = any(each.model.covariance.is_robust for each in comparison.candidates)
    formulas = [Text(f"Model {number}: {formula}", "title") for number, formula, *_ in tables["models"].rows]
    models = {"model": "Model", "rank": "Rank", "rss": "RSS", "r_squared": "R²", "adj_r_squared": "Adj. R²"}
    models |= {"log_likelihood": "Log-lik.", "aic": "AIC", "bic": "BIC"}
    if any(pair.relation == "not_nested" for pair in comparison.pairs):
        models |= {"aic_rank": "By AIC", "bic_rank": "By BIC"}
        del models["log_likelihood"]
    scale = [Text(f"AIC and BIC are on the scale of {comparison.common_scale}; RSS and R² are each model's own.")]
    tests = {"reduced": "Reduced", "full": "Full", **TEST_HEADINGS}
    tests |= {"f": "Wald F"} if is_robust else {"lr": "LR", "lr_p_value": "LR p"}
    if not all(isinstance(each.model, HasSumsOfSquares) for each in comparison.candidates):
        models = {key: name for key, name in models.items() if key not in ("rss", "r_squared", "adj_r_squared")}
        tests = {"reduced": "Reduced", "full": "Full", "lr": "LR", "df1": "df", "lr_p_value": "p"}
    nested = Table(tables["tests"].columns, [_test(pair) for pair in comparison.pairs if pair.relation == "nested"])
    notes = [Text(note) for name, note in _REFERENCES.items() if name in nested.column("lr_reference")]
    return [
        [*formulas, heading(first, roles)[1]],
        _as_in_papers(rows, len(formulas)),
        [View(tables["models"], models), *scale * bool(comparison.common_scale)],
        [View(nested, tests), *notes],
        [Text(tables["summary"].fields["conclusion"])],
    ]


def _conclusion(comparison: Comparison) -> str:
    pairs = comparison.pairs
    if all(pair.relation == "same" for pair in pairs):
        return "These are the same model, so the data cannot tell them apart."
    if choice := choice_by_tests(pairs):
        return _by_tests(choice)
    lead = "The models are not all nested; " if any(pair.relation == "not_nested" for pair in pairs) else ""
    sentence = lead + _by_criteria(ranking(comparison, "aic"), ranking(comparison, "bic"))
    return sentence[0].upper() + sentence[1:]


def _by_tests(choice: ChoiceByTests) -> str:
    reasons = []
    if choice.smaller:
        model, p = choice.smaller
        reasons.append(f"it fits better than model {model + 1} ({p_is(p)})")
    if choice.larger:
        model, p = choice.larger
        reasons.append(f"model {model + 1} adds no more than chance might ({p_is(p)})")
    return f"The data support model {choice.best + 1}: {', and '.join(reasons)}."


def _by_criteria(aic: Ranking, bic: Ranking) -> str:
    if None in aic.ranks:
        return "not every model has a likelihood, so they cannot be ranked."
    if aic.best != bic.best:
        return f"the data do not decide: AIC prefers model {aic.best + 1} and BIC model {bic.best + 1}."
    doubt = ", which is too close to call" if aic.is_close or bic.is_close else ""
    return f"AIC and BIC both prefer model {aic.best + 1}, by {aic.lead:.1f} and {bic.lead:.1f}{doubt}."
