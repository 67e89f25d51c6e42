"""The tables and screen of `anova`."""

from lmcli.analysis.anova import Anova
from lmcli.estimators.model import HasSumsOfSquares
from lmcli.formula.scales import Scale
from lmcli.formula.spec import Roles
from lmcli.report.commands import Invocation
from lmcli.report.f_tests import TEST_HEADINGS, test_fields
from lmcli.report.fit import LEVEL
from lmcli.report.means import interaction_notices, means_paragraphs, means_table, pairs_table
from lmcli.report.model import Paragraph, Report, Table, Text, Value, View
from lmcli.report.summary import heading, summary_table, with_fields

_TYPES = {
    1: "each term after those before it",
    2: "each term after all that do not contain it",
    3: "sum-to-zero coding",
}
_TESTS = {"term": "Term", "f": "F", "df": "df1", "df2": "df2", "p_value": "p"}
_WITH_SQUARES = {
    "term": "Term",
    "df": "df",
    "sum_sq": "Sum of squares",
    "mean_sq": "Mean square",
    "f": "F",
    "p_value": "p",
    "partial_eta_sq": "Partial η²",
}


def anova_report(anova: Anova, invocation: Invocation, level: float) -> Report:
    solution = anova.model.solution
    scale = Scale.of(solution.design.formula.response)
    terms: list[tuple[Value, ...]] = []
    for row in anova.rows:
        f, _, df2, p = test_fields(row.test)
        shares = row.partial_eta_squared, row.eta_squared
        terms.append((row.term.label, row.df, row.sum_of_squares, row.mean_square, f, p, *shares, df2))
    keys = "term df sum_sq mean_sq f p_value partial_eta_sq eta_sq df2"
    if isinstance(anova.model, HasSumsOfSquares):
        keys, terms = keys.removesuffix(" df2"), [row[:-1] for row in terms]
        terms.append(("Residuals", solution.df_residual, solution.rss, solution.residual_variance, *[None] * 4))
    tables = {
        "summary": with_fields(summary_table(anova.model, anova.overall), type=anova.kind),
        "terms": Table.of(keys, terms),
        "means": means_table(anova.means, scale, level),
        "pairs": pairs_table(anova.means, scale, level),
        "tests": Table.of("test f df1 df2 p_value", [("welch", *test_fields(anova.welch))] if anova.welch else []),
    }
    chosen = ["--type", str(anova.kind)] * (anova.kind != 2) + ["--level", str(level)] * (level != LEVEL)
    hidden = interaction_notices(anova.means, solution.design, invocation, *chosen) if anova.means else []
    return Report(tables, "terms", lambda: _paragraphs(anova, tables, invocation.roles, level), anova.notices + hidden)


def _paragraphs(anova: Anova, tables: dict[str, Table], roles: Roles, level: float) -> list[Paragraph]:
    tested, terms = (
        ("sums of squares", _WITH_SQUARES) if isinstance(anova.model, HasSumsOfSquares) else ("tests", _TESTS)
    )
    kind = [Text(f"Type {anova.kind} {tested}: {_TYPES[anova.kind]}")] * (len(anova.rows) > 1)
    welch = Table(
        tables["tests"].columns,
        [("Welch, for unequal spreads", *row[1:]) for row in tables["tests"].rows if row[1] is not None],
    )
    design = anova.model.solution.design
    return [
        [*heading(anova.model, roles), *kind],
        [View(tables["terms"], terms)],
        [View(welch, {"test": "Test", **TEST_HEADINGS})],
        *(means_paragraphs(anova.means, design, tables["means"], tables["pairs"], level) if anova.means else ()),
    ]
