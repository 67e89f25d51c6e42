"""lmcli select"""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options.model import error_options, method_option, model_options, refused_variance_options
from lmcli.cli.options.output import level_option, output_options, save_option
from lmcli.cli.options.search import search_options
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.cli.saving import saving
from lmcli.data.source import Source
from lmcli.formula.spec import ModelSpec, SearchSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli select sample_data/data.csv -y y -x a b c group",
        "lmcli select sample_data/penguins.csv -y mass --search exhaustive --criterion bic",
        "lmcli select sample_data/data.csv -f 'y ~ (a + b + c)^2' --keep a --cv 10",
    ),
)
@model_options(absorb=False)
@search_options
@error_options
@refused_variance_options
@method_option
@level_option
@save_option
@output_options("steps subsets selected coefficients summary factors percents validation inclusion")
@source_options()
def select(
    source: Source, model: ModelSpec, search: SearchSpec, output: Output, level: float, save: str | None
) -> None:
    """Search for the best subset of the terms."""
    from lmcli.analysis.select import selection
    from lmcli.design.study import Study
    from lmcli.report.commands import Invocation
    from lmcli.report.select import select_report

    with Study.of(source, model, selection.extras(search, saves=bool(save))) as study:
        output.count_rows(study)
        results = selection.select(study, search)
        report = partial(
            select_report,
            invocation=Invocation(source, study.roles, model.covariance, model.method),
            spec=search,
            level=level,
        )
        output.report(
            results, report, saving(save, study, {group: each.result for group, each in results.done.items()})
        )
