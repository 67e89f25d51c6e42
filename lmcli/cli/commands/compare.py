"""lmcli compare"""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options.model import error_options, method_option, model_options, variance_options
from lmcli.cli.options.output import output_options
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.data.source import Source
from lmcli.formula.spec import ModelSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli compare sample_data/data.csv -y y -m a -m a b -m a b c",
        "lmcli compare sample_data/penguins.csv -f 'mass ~ flipper' -f 'log(mass) ~ flipper'",
        "lmcli compare sample_data/data.csv -y y -m a b -m a b group --se hc3 --format latex",
    ),
)
@model_options(several=True)
@error_options
@variance_options
@method_option
@output_options("models tests coefficients summary")
@source_options()
def compare(source: Source, model: ModelSpec, output: Output) -> None:
    """Test nested models, and rank the others."""
    from lmcli.analysis import compare as analysis
    from lmcli.design.study import Study
    from lmcli.report.compare import compare_report

    with Study.of(source, model, analysis.EXTRAS) as study:
        output.count_rows(study)
        output.report(analysis.compare(study), partial(compare_report, roles=study.roles))
