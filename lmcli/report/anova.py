"""The tables and screen of `anova`."""

import math
from heapq import nsmallest

from lmcli.analysis.anova import Anova
from lmcli.estimators.model import HasSumsOfSquares
from lmcli.formula.spec import Roles
from lmcli.inference.means import Means
from lmcli.report.fit import TEST_HEADINGS, heading, interval_headings, summary_table, test_fields
from lmcli.report.model import Paragraph, Report, Table, Text, Value, View

_MOST_PAIRS = 28
_SQUARES = {
    1: "each term after those before it",
    2: "each term after all that do not contain it",
    3: "sum-to-zero coding",
}


def anova_report(anova: Anova, roles: Roles, level: float) -> Report:
    solution = anova.model.solution
    terms: list[tuple[Value, ...]] = []
    for row in anova.rows:
        f, _, _, p = test_fields(row.test)
        shares = row.partial_eta_squared, row.eta_squared
        terms.append((row.term.label, row.df, row.sum_of_squares, row.mean_square, f, p, *shares))
    if isinstance(anova.model, HasSumsOfSquares):
        terms.append(("Residuals", solution.df_residual, solution.rss, solution.residual_variance, *[None] * 4))
    tables = {
        "summary": summary_table(anova.model, anova.overall, type=anova.kind),
        "terms": Table.of("term df sum_sq mean_sq f p_value partial_eta_sq eta_sq", terms),
        "means": _means(anova.means, level),
        "pairs": _pairs(anova.means, level),
        "tests": Table.of("test f df1 df2 p_value", [("welch", *test_fields(anova.welch))] if anova.welch else []),
    }
    return Report(tables, "terms", lambda: _paragraphs(anova, tables, roles, level), anova.notices)


def _means(means: Means | None, level: float) -> Table:
    columns = [means.estimates.estimate, means.estimates.std_error, *means.estimates.interval(level)] if means else []
    rows = zip(means.levels if means else (), *(column.tolist() for column in columns))
    return Table.of("level estimate std_error conf_low conf_high", rows)


def _pairs(means: Means | None, level: float) -> Table:
    names = "contrast estimate std_error p_value conf_low conf_high"
    if means is None or means.pairs is None:
        return Table.of(names, [])
    pairs, levels = means.pairs, means.levels
    contrasts = (f"{levels[b]} - {levels[a]}" for b, a in zip(pairs.later.tolist(), pairs.earlier.tolist()))
    columns = pairs.differences.estimate, pairs.differences.std_error, pairs.p_values, *pairs.interval(level)
    return Table.of(names, zip(contrasts, *(column.tolist() for column in columns)))


def _paragraphs(anova: Anova, tables: dict[str, Table], roles: Roles, level: float) -> list[Paragraph]:
    terms = {"term": "Term", "df": "df", "sum_sq": "Sum of squares", "mean_sq": "Mean square"}
    terms |= {"f": "F", "p_value": "p", "partial_eta_sq": "Partial η²"}
    squares = [Text(f"Type {anova.kind} sums of squares: {_SQUARES[anova.kind]}")] * (len(anova.rows) > 1)
    welch = Table(
        tables["tests"].columns,
        [("Welch, for unequal spreads", *row[1:]) for row in tables["tests"].rows if row[1] is not None],
    )
    pairs, cut = tables["pairs"], []
    if len(pairs.rows) > _MOST_PAIRS:
        cut = [Text(f"The {_MOST_PAIRS} clearest of {len(pairs.rows):,} pairs. --table pairs gives them all.")]
        pairs = Table(
            pairs.columns, nsmallest(_MOST_PAIRS, pairs.rows, key=lambda row: 2 if math.isnan(row[3]) else row[3])
        )
    intervals = interval_headings(level)
    mean = "Mean" if anova.welch else "Marginal mean"
    return [
        [*heading(anova.model, roles), *squares],
        [View(tables["terms"], terms)],
        [View(welch, {"test": "Test", **TEST_HEADINGS})],
        [View(tables["means"], {"level": anova.means.factor if anova.means else "", **intervals, "estimate": mean})],
        [View(pairs, {"contrast": "Tukey pair", **intervals, "estimate": "Difference", "p_value": "p"}), *cut],
    ]
