"""lmcli anova"""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options.common import column_option
from lmcli.cli.options.model import error_options, model_options
from lmcli.cli.options.output import level_option, output_options
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.data.source import Source
from lmcli.formula.spec import ModelSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x tension",
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x 'wool*tension' --type 3 --means tension",
    ),
)
@model_options()
@click.option(
    "--type", "kind", type=click.IntRange(1, 3), default=2, metavar="1|2|3", help="Type of sums of squares, if not 2."
)
@column_option("--means", metavar="FACTOR", help="Give this factor's marginal means and Tukey pairs.")
@error_options
@level_option
@output_options("terms means pairs tests summary")
@source_options()
def anova(source: Source, model: ModelSpec, output: Output, kind: int, means: str | None, level: float) -> None:
    """Test whole terms, and compare group means."""
    from lmcli.analysis import anova as analysis
    from lmcli.design.study import Study
    from lmcli.report.anova import anova_report

    with Study.of(source, model, analysis.EXTRAS) as study:
        output.report(analysis.anova(study, kind, means), partial(anova_report, roles=study.roles, level=level))
