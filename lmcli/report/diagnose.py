"""The tables and screen of `diagnose`."""

from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.plot_data import PlotData
from lmcli.analysis.diagnose.rows import ROW_COLUMNS, measured
from lmcli.errors import listed
from lmcli.report.commands import Invocation
from lmcli.report.findings import Finding, Findings
from lmcli.report.fit import LEVEL, fit_paragraphs, fit_tables, heading
from lmcli.report.model import Paragraph, Report, Scatterplot, Table, Text, View

_CAUSES = {
    "normality": "the residuals are skewed or have long tails",
    "linearity": "the model misses a curve",
    "variance": "the residuals' spread is unequal",
    "outliers": "a few rows lie far from the fit",
    "influence": "one row pulls the fit towards itself",
    "collinearity": "some terms overlap",
    "autocorrelation": "neighbouring rows are alike",
}


def diagnose_report(diagnosis: Diagnosis, invocation: Invocation, plots: bool, with_fit: bool = False) -> Report:
    wording = Findings(diagnosis, invocation)
    findings = {check: wording[check] for check in diagnosis.verdicts}
    checks = (
        (check, diagnosis.verdicts[check].grade, "; ".join(filter(None, [each.found, each.consequence])))
        + ((each.remedy.command, each.remedy.advice) if each.remedy else (None, None))
        for check, each in findings.items()
    )
    fitted = fit_tables(diagnosis.result, LEVEL)
    tests = ((each.check, each.test, each.term, each.value, each.p_value) for each in diagnosis.statistics)
    tables = {
        "summary": Table.record(**fitted["summary"].fields, cause=diagnosis.cause),
        "checks": Table.of("check verdict finding remedy advice", checks),
        "tests": Table.of("check test term statistic p_value", tests),
        "collinearity": Table.of(
            "term df gvif", ((each.term.label, each.df, each.gvif) for each in diagnosis.inflations)
        ),
        "influential": _influential(diagnosis, invocation),
        "coefficients": fitted["coefficients"],
    }

    def paragraphs() -> list[Paragraph]:
        rows = {"id": str(invocation.roles.id)} if invocation.roles.id else {}
        rows |= {"file": "File"} if len(invocation.source.paths) > 1 else {}
        rows |= {"line": "Line", "fitted": "Fitted", "residual": "Residual", "studentized_external": "t"}
        return [
            *(
                fit_paragraphs(diagnosis.result, fitted, invocation.roles, LEVEL)
                if with_fit
                else [heading(diagnosis.result.model, invocation.roles)]
            ),
            [_overall(diagnosis)],
            [View(tables["checks"], {"check": "Check", "verdict": "Verdict", "finding": "Finding"})],
            _next_steps(diagnosis, findings),
            [
                *[Text("The most influential rows:")] * bool(tables["influential"].rows),
                View(tables["influential"], rows | {"leverage": "Leverage", "cooks_distance": "Cook's distance"}),
            ],
            _scatterplots(diagnosis) if plots and not diagnosis.obstacle else [],
        ]

    return Report(tables, "checks", paragraphs, diagnosis.notices)


def _influential(diagnosis: Diagnosis, invocation: Invocation) -> Table:
    order, solution = diagnosis.influential, diagnosis.solution
    rows = diagnosis.evidence.notable[order]
    measures = rows.measures(diagnosis.evidence.scale)
    columns = measured(
        solution, measures, rows.weighted_residuals / rows.root_weights, rows.values, diagnosis.sensitivities[:, order]
    )
    places = {"line": rows.lines, "file": rows.files} | ({"id": rows.ids} if invocation.roles.id else {})
    names = (*places, *ROW_COLUMNS, *(f"dfbetas_{name}" for name in solution.design.names))
    return Table(names, list(zip(*(column.tolist() for column in (*places.values(), *columns)))))


def _overall(diagnosis: Diagnosis) -> Text:
    failed = diagnosis.failed
    warned = [check for check, verdict in diagnosis.verdicts.items() if verdict.grade == "warn"]
    if len(failed) > 1:
        return Text(f"Fails {len(failed)} checks. The likeliest cause: {_CAUSES[str(diagnosis.cause)]}.", "fail")
    if failed:
        return Text(f"Fails on {failed[0]}.", "fail")
    if diagnosis.obstacle:
        return Text(f"The residuals cannot be checked: {diagnosis.obstacle}.", "warn")
    return Text(f"No check fails, but see {listed(warned)}.", "warn") if warned else Text("No check fails.", "pass")


def _next_steps(diagnosis: Diagnosis, findings: dict[str, Finding]) -> Paragraph:
    """The cause's remedy first. A mere warning gets one only when nothing fails."""
    checks = sorted(diagnosis.failed or findings, key=lambda check: check != diagnosis.cause)
    advice: dict[str, str] = {}
    for remedy in filter(None, (findings[check].remedy for check in checks)):
        advice.setdefault(remedy.command, remedy.advice)
    return [line for command in advice for line in (Text(f"{advice[command]}:"), Text(command, "command"))]


def _scatterplots(diagnosis: Diagnosis) -> Paragraph:
    pictures = PlotData(diagnosis)
    return [
        Scatterplot("Residuals in σ, against fitted values", pictures.fitted, pictures.measures.standardized),
        Scatterplot("Normal Q-Q of studentized residuals", *pictures.quantiles),
    ]
