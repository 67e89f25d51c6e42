"""The tables and screen of `select`."""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from lmcli.analysis.select.selection import Selection
from lmcli.analysis.select.space import Scored
from lmcli.errors import counted
from lmcli.formula.spec import SearchSpec
from lmcli.formula.syntax import columns_in
from lmcli.report.commands import Invocation
from lmcli.report.f_tests import test_fields
from lmcli.report.fit import LEVEL, fit_paragraphs, fit_tables
from lmcli.report.model import Paragraph, Report, Table, Text, Value, View
from lmcli.report.numbers import r_squared, significant
from lmcli.report.summary import heading, with_fields

_CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}


def select_report(selection: Selection, invocation: Invocation, spec: SearchSpec, level: float) -> Report:
    search, validation = selection.search, selection.validation
    labels = [term.label for term in selection.candidates.terms]
    chosen = search.solution.design.formula

    def scores(model: Scored) -> list[float]:
        return [model.rss, *(model.score(criterion) if model.rss else math.nan for criterion in ("aic", "bic", "aicc"))]

    steps = []
    for number, step in enumerate(search.steps):
        f, _, _, p = test_fields(step.test)
        steps.append((number, step.action, None if step.term is None else labels[step.term], *scores(step.model), f, p))
    tables = fit_tables(selection.result, level)
    del tables["tests"]
    command = invocation.command("fit", chosen, *([] if level == LEVEL else ["--level", str(level)]))
    tables["summary"] = with_fields(tables["summary"], p_values_optimistic=True, command=command)
    tables["selected"] = Table(("term",), [(term.label,) for term in chosen.terms], "list")
    tables["steps"] = Table.of("step action term rss aic bic aicc f p_value", steps)
    if search.subsets:
        shown = (model for model in search.subsets if model.terms or model is search.chosen)
        subsets: Iterable[Sequence[Value]] = (
            (len(model.terms), [labels[at] for at in sorted(model.terms)], *scores(model)) for model in shown
        )
        tables["subsets"] = Table.of("size terms rss aic bic aicc", subsets)
    if validation:
        tables["validation"] = Table.record(
            rmse=validation.rmse, r_squared=validation.r_squared, folds=validation.folds
        )
        times = ((term.label, validation.times_chosen[term]) for term in selection.candidates.terms)
        tables["inclusion"] = Table.of("term times share", ((*each, each[1] / validation.folds) for each in times))
    notices = [
        replace(notice, message=f"{notice.message}. {_costliest(selection)}".rstrip(". "))
        if notice.code == "missing_values"
        else notice
        for notice in selection.result.notices
    ]
    main = "subsets" if search.subsets else "steps"
    return Report(tables, main, lambda: _paragraphs(selection, tables, invocation, spec, level), notices)


def _costliest(selection: Selection) -> str:
    design = selection.search.chosen.space.full.design
    response = design.formula.response
    gaps = {
        name: count
        for name, count in selection.search.solution.sums.dropped.gaps.items()
        if name not in columns_in(response)
    }
    if not gaps:
        return ""
    worst = max(gaps, key=gaps.__getitem__)
    return f"All candidates are fitted to the same rows, and {worst} costs the most ({gaps[worst]:,})"


def _paragraphs(
    selection: Selection, tables: dict[str, Table], invocation: Invocation, spec: SearchSpec, level: float
) -> list[Paragraph]:
    result, roles = selection.result, invocation.roles
    rule = _CRITERIA.get(spec.criterion) or f"F tests (enter {spec.enter:g}, remove {spec.remove:g})"
    title = f"{spec.method.capitalize()} search by {rule} among {counted(len(selection.candidates.terms), 'term')}"
    scores = {"rss": "RSS", **({"aicc": "AICc"} if spec.criterion == "aicc" else {"aic": "AIC"}), "bic": "BIC"}
    steps = {"step": "Step", "action": "Action", "term": "Term", **scores, "f": "F", "p_value": "p"}
    path = (
        View(tables["subsets"], {"size": "Size", **scores, "terms": "Terms"})
        if "subsets" in tables
        else View(tables["steps"], steps)
    )
    caution = "The same rows chose this model and test it, so its p-values and intervals are optimistic."
    more_rows = " It will use every row that is complete in these terms." * bool(
        result.model.solution.sums.dropped.incomplete
    )
    return [
        heading(result.model, roles, title),
        [path],
        [Text(f"Chosen: {result.model.solution.design.formula}", "title")],
        *fit_paragraphs(result, tables, roles, level)[1:],
        [Text(caution + " --cv 10 gives an honest error." * (not selection.validation))],
        *(_validation(tables) if selection.validation else []),
        [Text("Fit it again with this command." + more_rows), Text(tables["summary"].fields["command"], "command")],
    ]


def _validation(tables: dict[str, Table]) -> list[Paragraph]:
    found, inclusion = tables["validation"].fields, tables["inclusion"]
    line = (
        f"Out of sample, with the search repeated in each of {found['folds']} folds: "
        f"RMSE {significant(found['rmse'])}, R² {r_squared(found['r_squared'])}"
    )
    rows = sorted((row for row in inclusion.rows if row[1]), key=lambda row: -row[1])
    return [[Text(line)], [View(Table(inclusion.columns, rows), {"term": "Term", "times": "Folds that chose it"})]]
