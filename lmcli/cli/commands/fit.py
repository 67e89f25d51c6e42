"""lmcli fit"""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options.model import error_options, method_option, model_options, variance_options
from lmcli.cli.options.output import level_option, output_options, plot_option, save_option
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.cli.saving import saving
from lmcli.data.source import Source
from lmcli.formula.means_spec import MeansSpec
from lmcli.formula.spec import ModelSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli fit sample_data/data.csv -y y -x a b",
        "lmcli fit sample_data/penguins.csv -f 'log(mass) ~ flipper + species'",
        "lmcli fit sample_data/data.csv -y y -x a b --se hc3 --test 'a = 2'",
        "lmcli fit sample_data/data.csv -y y -x a b --by group --format csv",
        "lmcli fit sample_data/penguins.csv -f 'mass ~ flipper*species' --plot effects.pdf",
        "lmcli fit sample_data/growth.csv -f 'distance ~ age + sex + (age | child)'",
        "lmcli fit sample_data/counties.csv -y sales -x income --absorb county year --iv 'price ~ tax'",
    ),
)
@model_options(iv=True)
@error_options
@variance_options
@method_option
@click.option("--test", "tests", multiple=True, metavar="HYPOTHESIS", help="Test 'a = 1', or jointly 'a = b, c = 0'.")
@level_option
@save_option
@plot_option("each term's effect")
@output_options(
    "coefficients summary factors percents tests variance_components correlations error_parameters random_effects "
    "absorbed effects first_stage instrument_tests anderson_rubin"
)
@source_options()
def fit(
    source: Source,
    model: ModelSpec,
    output: Output,
    tests: tuple[str, ...],
    level: float,
    save: str | None,
    plot: str | None,
) -> None:
    """Fit a linear model."""
    from lmcli.analysis import fit as analysis
    from lmcli.design.extras import Extras
    from lmcli.design.study import Study
    from lmcli.report.fit import fit_report

    with Study.of(source, model, Extras(means=MeansSpec() if plot else None, revisits=bool(save or plot))) as study:
        output.count_rows(study)
        results = analysis.fit(study, tests)
        if plot:
            from lmcli.cli.plotting import plotted

            results = plotted(results, lambda each: (each.model, None), study, level, output, plot)
        output.report(
            results,
            partial(fit_report, roles=study.roles, level=level, table=output.table),
            saving(save, study, results.done),
        )
