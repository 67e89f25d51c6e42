"""lmcli anova"""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options.means import means_options
from lmcli.cli.options.model import error_options, method_option, model_options, variance_options
from lmcli.cli.options.output import level_option, output_options, plot_option
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.data.source import Source
from lmcli.formula.means_spec import MeansSpec
from lmcli.formula.spec import ModelSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x tension",
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x 'wool*tension' --type 3 --means 'tension | wool'",
        "lmcli anova sample_data/penguins.csv -f 'log(mass) ~ species + flipper' --against Adelie --at flipper=200",
    ),
)
@model_options()
@click.option(
    "--type", "kind", type=click.IntRange(1, 3), default=2, metavar="1|2|3", help="Type of sums of squares, if not 2."
)
@means_options
@error_options
@variance_options
@method_option
@level_option
@plot_option("the data and the means")
@output_options("terms means pairs tests summary")
@source_options()
def anova(
    source: Source, model: ModelSpec, output: Output, kind: int, means: MeansSpec, level: float, plot: str | None
) -> None:
    """Test whole terms, and compare group means."""
    from lmcli.analysis import anova as analysis
    from lmcli.design.extras import Extras
    from lmcli.design.study import Study
    from lmcli.report.anova import anova_report
    from lmcli.report.commands import Invocation

    with Study.of(source, model, Extras(means=means, revisits=bool(plot))) as study:
        output.count_rows(study)
        report = partial(
            anova_report, invocation=Invocation(source, study.roles, model.covariance, model.method), level=level
        )
        results = analysis.anova(study, kind, means)
        if plot:
            from lmcli.cli.plotting import plotted

            results = plotted(results, lambda each: (each.model, each.means), study, level, output, plot)
        output.report(results, report)
