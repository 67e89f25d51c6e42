"""lmcli table"""

import click

from lmcli.cli.command import Command, Several
from lmcli.cli.options.output import FORMATS, output_options
from lmcli.cli.output import Output


@click.command(
    cls=Command,
    examples=(
        "lmcli fit sample_data/data.csv -y y -x a --save m1.json",
        "lmcli fit sample_data/data.csv -y y -x a b group --se hc3 --save m2.json",
        "lmcli table m1.json m2.json --keep a b --label a=Dose --stars --format latex",
    ),
)
@click.argument("model_files", metavar="MODEL...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--keep", cls=Several, metavar="TERM...", help="Show only these terms, in this order.")
@click.option("--label", "labels", cls=Several, metavar="TERM=TEXT", help="What to call a term or a response.")
@click.option("--title", "titles", cls=Several, metavar="TEXT...", help="A heading for each model.")
@click.option("--stars", is_flag=True, help="Mark p < 0.05, 0.01 and 0.001, in place of the p-values.")
@click.option("--no-p-values", is_flag=True, help="Give only estimates and errors.")
@click.option("--digits", type=click.IntRange(0, 15), metavar="N", help="Decimals, if not suited to each error.")
@output_options("", formats=(*FORMATS, "html"), gates=False)
def table(
    model_files: tuple[str, ...],
    output: Output,
    keep: tuple[str, ...],
    labels: tuple[str, ...],
    titles: tuple[str, ...],
    stars: bool,
    no_p_values: bool,
    digits: int | None,
) -> None:
    """Set saved models side by side, as a journal does."""
    from lmcli.analysis.saved.description import described_models
    from lmcli.render.journal_formats import render_journal
    from lmcli.report.journal import Journal
    from lmcli.report.side_by_side import Style

    models = [model for path in model_files for model in described_models(path)]
    journal = Journal.of(models, titles, keep, labels, Style(stars, not (stars or no_p_values), digits))
    output.print(render_journal(journal, output.format, output.terminal))
    output.finish([])
