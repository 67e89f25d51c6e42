"""The commands. Each parses, calls and prints."""

from functools import partial

import click

from lmcli.cli.command import Command
from lmcli.cli.options import (
    column_option,
    error_options,
    level_option,
    model_options,
    output_options,
    save_option,
    search_options,
    source_options,
)
from lmcli.cli.output import Output
from lmcli.data.source import Source
from lmcli.formula.spec import ErrorSpec, ModelSpec, SearchSpec


@click.command(
    cls=Command,
    examples=(
        "lmcli fit sample_data/data.csv -y y -x a b",
        "lmcli fit sample_data/penguins.csv -f 'log(mass) ~ flipper + species'",
        "lmcli fit sample_data/data.csv -y y -x a b --se hc3 --test 'a = 2'",
        "lmcli fit sample_data/data.csv -y y -x a b --by group --format csv",
    ),
)
@model_options()
@error_options
@click.option(
    "--method",
    type=click.Choice(["ols", "ml", "reml"], case_sensitive=False),
    default="ols",
    help="How σ and the likelihood are estimated.",
)
@click.option(
    "--test", "tests", multiple=True, metavar="HYPOTHESIS", help="Test 'a = 1', or jointly 'a = b, c = 0'."
)
@level_option
@save_option
@output_options("coefficients summary factors percents tests")
@source_options()
def fit(
    source: Source,
    model: ModelSpec,
    errors: ErrorSpec,
    output: Output,
    method: str,
    tests: tuple[str, ...],
    level: float,
    save: str | None,
) -> None:
    """Fit a linear model."""
    from lmcli.analysis import fit as analysis
    from lmcli.estimation.study import Study
    from lmcli.report.fit import fit_report

    with Study.of(source, model) as study:
        results = analysis.fit(study, errors, tests)
        output.report(results, partial(fit_report, roles=study.roles, level=level, method=method))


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
@output_options("models tests coefficients summary")
@source_options()
def compare(source: Source, model: ModelSpec, errors: ErrorSpec, output: Output) -> None:
    """Test nested models, and rank the others."""
    from lmcli.analysis import compare as analysis
    from lmcli.estimation.study import Study
    from lmcli.report.compare import compare_report

    with Study.of(source, model) as study:
        output.report(analysis.compare(study, errors), partial(compare_report, roles=study.roles))


@click.command(
    cls=Command,
    examples=(
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x tension",
        "lmcli anova sample_data/warpbreaks.csv -y breaks -x 'wool*tension' --type 3 --means tension",
    ),
)
@model_options()
@click.option(
    "--type",
    "kind",
    type=click.IntRange(1, 3),
    default=2,
    metavar="1|2|3",
    help="Type of sums of squares, if not 2.",
)
@column_option("--means", metavar="FACTOR", help="Give this factor's marginal means and Tukey pairs.")
@error_options
@level_option
@output_options("terms means pairs tests summary")
@source_options()
def anova(
    source: Source,
    model: ModelSpec,
    errors: ErrorSpec,
    output: Output,
    kind: int,
    means: str | None,
    level: float,
) -> None:
    """Test whole terms, and compare group means."""
    from lmcli.analysis import anova as analysis
    from lmcli.estimation.study import Study
    from lmcli.report.anova import anova_report

    with Study.of(source, model) as study:
        output.report(
            analysis.anova(study, errors, kind, means), partial(anova_report, roles=study.roles, level=level)
        )


@click.command(
    cls=Command,
    examples=(
        "lmcli select sample_data/data.csv -y y -x a b c group",
        "lmcli select sample_data/penguins.csv -y mass --search exhaustive --criterion bic",
        "lmcli select sample_data/data.csv -f 'y ~ (a + b + c)^2' --keep a --cv 10",
    ),
)
@model_options()
@search_options
@error_options
@level_option
@save_option
@output_options("steps subsets selected coefficients summary factors percents validation inclusion")
@source_options()
def select(
    source: Source,
    model: ModelSpec,
    search: SearchSpec,
    errors: ErrorSpec,
    output: Output,
    level: float,
    save: str | None,
) -> None:
    """Search for the best subset of the terms."""
    from lmcli.analysis.select import selection
    from lmcli.estimation.study import Study
    from lmcli.report.commands import Invocation
    from lmcli.report.select import select_report

    with Study.of(source, model) as study:
        results = selection.select(study, errors, search)
        report = partial(
            select_report, invocation=Invocation(source, study.roles, errors), spec=search, level=level
        )
        output.report(results, report)


ALL = [fit, compare, anova, select]
