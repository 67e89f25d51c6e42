"""lmcli diagnose"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from lmcli import limits
from lmcli.cli.command import Command, Several
from lmcli.cli.files import STANDARD_OUTPUT
from lmcli.cli.options.common import FILE, column_option, typed
from lmcli.cli.options.model import error_options, method_option, model_options, variance_options
from lmcli.cli.options.output import figure_format, output_options, plot_option
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.data.source import Source
from lmcli.errors import Notice, UsageError, listed
from lmcli.formula.spec import CHECKS, LEVEL_CHECKS, ModelSpec

if TYPE_CHECKING:
    from lmcli.analysis.diagnose.diagnosis import Diagnosis
    from lmcli.core.outcomes import Outcomes
    from lmcli.report.commands import Invocation


@click.command(
    cls=Command,
    examples=(
        "lmcli diagnose sample_data/state_crime.csv -y murder -x poverty urban --id state",
        "lmcli diagnose sample_data/data.csv -y y -x a b --fail-on any --report report.html",
        "lmcli diagnose sample_data/data.csv -y y -x a b --rows rows.csv --plot plots.png",
    ),
)
@model_options()
@click.option(
    "--top",
    type=click.IntRange(0, limits.LAID_OUT_ROWS),
    default=5,
    metavar="N",
    help="Influential rows to list, if not 5.",
)
@column_option("--id", help="Name rows by this column, and check whether rows that share it are alike.")
@click.option("--ordered", is_flag=True, help="Rows are in time order: check autocorrelation.")
@click.option(
    "--fail-on",
    cls=Several,
    type=click.Choice([*CHECKS, *LEVEL_CHECKS, "any"]),
    metavar="CHECK...",
    help=f"Exit with 3 if one of these fails: {', '.join(CHECKS + LEVEL_CHECKS)}, or any.",
)
@plot_option("the figures")
@click.option("--report", type=FILE, metavar="FILE", help="Write the fit, verdicts and figures as one HTML page.")
@click.option(
    "--rows", type=FILE, metavar="FILE", help="Write each row's measures as CSV; - prints them in place of the report."
)
@click.option("--no-plots", is_flag=True, help="Draw no plots on the terminal.")
@error_options
@variance_options
@method_option
@output_options("checks repair tests collinearity influential coefficients summary")
@source_options()
def diagnose(
    source: Source,
    model: ModelSpec,
    output: Output,
    top: int,
    ordered: bool,
    fail_on: tuple[str, ...],
    plot: str | None,
    report: str | None,
    rows: str | None,
    no_plots: bool,
) -> None:
    """Say whether a model can be trusted, and what to run next."""
    if "autocorrelation" in fail_on and not (ordered or model.roles.time):
        raise UsageError(
            "--fail-on autocorrelation could never trip", "Add --time, or --ordered if rows are in time order"
        )
    if "grouping" in fail_on and not (model.roles.id or model.roles.unit):
        raise UsageError("--fail-on grouping could never trip", "Add --id, with the column that rows share")
    shows_verdicts = output.path or STANDARD_OUTPUT not in (rows, report)
    if not shows_verdicts and (typed("format") or typed("table")):
        raise UsageError("--format and --table shape the report, which - takes the place of", "Add -o FILE for it")
    from lmcli.analysis.diagnose import diagnosing
    from lmcli.design.extras import Extras
    from lmcli.design.study import Study
    from lmcli.report.commands import Invocation
    from lmcli.report.diagnose import diagnose_report
    from lmcli.report.model import document

    with Study.of(source, model, Extras(revisits=True)) as study:
        output.count_rows(study)
        if not study.formulas[0].random and (idle := [check for check in fail_on if check in LEVEL_CHECKS]):
            raise UsageError(f"--fail-on {idle[0]} could never trip", "It is for a model with random effects")
        results = diagnosing.diagnose(study, top, ordered)
        invocation = Invocation(source, study.roles, model.covariance, model.method)
        verdicts = document(
            results, partial(diagnose_report, invocation=invocation, plots=not no_plots and output.is_screen)
        )
        notices = verdicts.notices + (_draw(results, invocation, output, plot, report) if plot or report else [])
        if shows_verdicts:
            output.show(verdicts)
        if rows:
            from lmcli.analysis.diagnose.rows import row_stream
            from lmcli.render.rows import delimited_rows

            output.write(rows, delimited_rows(row_stream(study, results.done), ","))
        failed = [check for each in results.done.values() for check in each.failed if {check, "any"} & set(fail_on)]
        if fail_on and len(results.done) < len(results.results):
            failed.append("a group that could not be fitted")
        output.finish(notices, failure=f"--fail-on {listed(dict.fromkeys(failed))}" if failed else "")


def _draw(
    results: Outcomes[Diagnosis], invocation: Invocation, output: Output, plot: str | None, report: str | None
) -> list[Notice]:
    from lmcli.analysis.diagnose.plot_data import PlotData
    from lmcli.core.outcomes import group_name
    from lmcli.render.diagnostic_figures import draw
    from lmcli.render.page import page
    from lmcli.report.diagnose import diagnose_report
    from lmcli.report.model import document

    worst_first = sorted(results.done.items(), key=lambda item: not item[1].failed)
    drawn = dict(worst_first[: limits.DRAWN_GROUPS])
    pictures = {group: PlotData(drawn[group]) for group in results.done if group in drawn}
    if plot:
        named = {group_name(results.by, group): each for group, each in pictures.items()}
        output.write(plot, [draw(named, figure_format(plot))])
    if report:
        whole = document(results, partial(diagnose_report, invocation=invocation, plots=False, with_fit=True))
        output.write(report, [page(whole, pictures, listed(invocation.source.paths, 3))])
    message = f"figures are drawn for {len(drawn)} of the {len(worst_first):,} groups, those that fail a check first"
    return [Notice("too_many_figures", message)] * (len(drawn) < len(worst_first))
