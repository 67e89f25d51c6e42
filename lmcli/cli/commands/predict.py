"""lmcli predict"""

from functools import partial

import click
from msgspec.structs import replace

from lmcli.cli.command import Command
from lmcli.cli.gates import RowCounts
from lmcli.cli.options.common import column_option, given
from lmcli.cli.options.output import level_option, output_options
from lmcli.cli.options.source import source_options
from lmcli.cli.output import Output
from lmcli.data.source import Source, missing_spellings


@click.command(
    cls=Command,
    examples=(
        "lmcli fit sample_data/data.csv -y y -x a b --save model.json",
        "lmcli predict model.json sample_data/data.csv",
        "cat sample_data/data.csv | lmcli predict model.json --level 0.9 -o predicted.csv",
    ),
)
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@level_option
@column_option("--weights", metavar="COLUMN|N", help="The new rows' weights, for prediction intervals.")
@click.option("--population", is_flag=True, help="Treat every level of the random effects as new.")
@output_options("", default="csv")
@source_options(fits=False)
def predict(
    model_file: str, source: Source, output: Output, level: float, weights: str | None, population: bool
) -> None:
    """Predict new rows from a saved model."""
    from lmcli.analysis.predict import prediction_notices, predictions
    from lmcli.analysis.saved.file import load
    from lmcli.data.dataset import Dataset
    from lmcli.render import rows
    from lmcli.render.machine import DELIMITERS
    from lmcli.report.model import Document, Report, View

    saved = load(model_file)
    missing = missing_spellings(given("na"), saved.spelling.missing)
    source = replace(source, spelling=replace(source.spelling, missing=missing), trained=saved.spelling)
    stream = predictions(saved, Dataset(source, saved.columns), level, weights, population)
    notices = partial(prediction_notices, saved, stream, weights)
    if output.format in DELIMITERS:
        output.write(output.path, rows.delimited_rows(stream, DELIMITERS[output.format]))
    elif output.format == "json":
        output.write(output.path, rows.json_rows(stream, notices))
    else:
        table = rows.collected_rows(stream)
        view = View(table, dict(zip(table.columns, table.columns)))
        output.show(Document((), {(): Report({"rows": table}, "rows", lambda: [[view]], [])}))
    if not output.files.reader_left:
        output.rows = RowCounts(stream.label_counts["missing"], stream.label_counts.total())
    output.finish([] if output.files.reader_left else notices())
