"""The tables and screen of `diagnose`."""

from msgspec.structs import replace

from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.plot_data import PlotData
from lmcli.analysis.diagnose.repair.advice import Advice
from lmcli.analysis.diagnose.rows import ROW_COLUMNS, measured
from lmcli.estimators.model import HasVariances
from lmcli.report.commands import Invocation
from lmcli.report.conditional_findings import ConditionalFindings
from lmcli.report.findings import Finding, Findings, Remedy, in_words
from lmcli.report.fit import LEVEL, fit_paragraphs, fit_tables
from lmcli.report.model import Paragraph, Report, Scatterplot, Table, Text, View
from lmcli.report.repairs import RepairWording, no_repair
from lmcli.report.summary import heading, with_fields

_CAUSES = {
    "normality": "the residuals are skewed or have long tails",
    "linearity": "the model misses a curve",
    "variance": "the residuals' spread is unequal",
    "outliers": "a few rows lie far from the fit",
    "influence": "one row pulls the fit towards itself",
    "collinearity": "some terms overlap",
    "autocorrelation": "neighbouring rows are alike",
    "grouping": "rows that share an ID are alike",
    "random_effects": "the random effects are skewed or have long tails",
    "levels": "one level stands apart from the others",
}


def diagnose_report(diagnosis: Diagnosis, invocation: Invocation, plots: bool, with_fit: bool = False) -> Report:
    wording, advice = _wording(diagnosis, invocation), Advice(diagnosis)
    findings = {check: wording[check] for check in diagnosis.verdicts}
    repair = advice.repair and RepairWording(advice, advice.repair, invocation)
    if repair:
        findings |= {check: replace(findings[check], remedy=repair.remedy) for check in advice.answered}
    checks = (
        (check, diagnosis.verdicts[check].grade, "; ".join(filter(None, [each.found, each.consequence])))
        + ((each.remedy.command, each.remedy.advice) if each.remedy else (None, None))
        for check, each in findings.items()
    )
    fitted = fit_tables(diagnosis.result, LEVEL)
    tests = ((each.check, each.test, each.term, each.value, each.p_value) for each in diagnosis.checks.statistics)
    tables = {
        "summary": with_fields(fitted["summary"], cause=advice.cause),
        "checks": Table.of("check verdict finding remedy advice", checks),
        "repair": repair.table if repair else no_repair(),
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
            heading(diagnosis.result.model, invocation.roles),
            [_overall(diagnosis, repair.cause if repair else _CAUSES.get(str(advice.cause), ""))],
            [View(tables["checks"], {"check": "Check", "verdict": "Verdict", "finding": "Finding"})],
            *(repair.paragraphs() if repair else []),
            _next_steps(advice, findings),
            [
                *[Text("The most influential rows:")] * bool(tables["influential"].rows),
                View(tables["influential"], rows | {"leverage": "Leverage", "cooks_distance": "Cook's distance"}),
            ],
            *(fit_paragraphs(diagnosis.result, fitted, invocation.roles, LEVEL)[1:] if with_fit else []),
            _scatterplots(diagnosis) if plots and not diagnosis.obstacle else [],
        ]

    return Report(tables, "checks", paragraphs, diagnosis.notices)


def _wording(diagnosis: Diagnosis, invocation: Invocation) -> Findings:
    if isinstance(diagnosis.result.model, HasVariances):
        return ConditionalFindings(diagnosis, invocation)
    return Findings(diagnosis, invocation)


def _influential(diagnosis: Diagnosis, invocation: Invocation) -> Table:
    order, solution = diagnosis.influential, diagnosis.solution
    rows = diagnosis.evidence.notable[order]
    measures = rows.measures(diagnosis.evidence.scale)
    columns = measured(solution, measures, rows.residuals, rows.values, diagnosis.checks.sensitivities[:, order])
    places = {"line": rows.lines, "file": rows.files} | ({"id": rows.ids} if invocation.roles.id else {})
    names = (*places, *ROW_COLUMNS, *(f"dfbetas_{name}" for name in solution.design.names))
    return Table(names, list(zip(*(column.tolist() for column in (*places.values(), *columns)))))


def _overall(diagnosis: Diagnosis, cause: str) -> Text:
    failed, warned = diagnosis.failed, diagnosis.graded("warn")
    if failed:
        checks = f"{len(failed)} checks" if len(failed) > 1 else f"on {failed[0]}"
        return Text(f"Fails {checks}. The likeliest cause: {cause}.", "fail")
    if diagnosis.obstacle:
        return Text(f"The residuals cannot be checked: {diagnosis.obstacle}.", "warn")
    if warned:
        return Text(f"No check fails, but see {in_words(warned)}{f'. It may be that {cause}' * bool(cause)}.", "warn")
    return Text("No check fails.", "pass")


def _next_steps(advice: Advice, findings: dict[str, Finding]) -> Paragraph:
    """What no repair answers, the cause first. A mere warning gets a remedy only when nothing fails."""
    failed = advice.diagnosis.failed
    checks = sorted(failed or findings, key=lambda check: check != advice.cause)
    if advice.repair:
        checks = [check for check in failed if check == "collinearity"]
    remedies: dict[str, Remedy] = {}
    for remedy in filter(None, (findings[check].remedy for check in checks)):
        remedies.setdefault(remedy.command, remedy)
    is_in_vain = not advice.repair and set(failed) - {"collinearity"} and advice.is_needed
    lines = [Text("No repair helps: none that was tried both fits better and mends a check.")] if is_in_vain else []
    return lines + [
        line for each in remedies.values() for line in (Text(f"{each.advice}:"), Text(each.command, "command"))
    ]


def _scatterplots(diagnosis: Diagnosis) -> Paragraph:
    pictures = PlotData(diagnosis)
    return [
        Scatterplot("Residuals in σ, against fitted values", pictures.fitted, pictures.measures.standardized),
        Scatterplot("Normal Q-Q of studentized residuals", *pictures.quantiles),
    ]
