"""The --plot of `fit` and `anova`."""

from collections.abc import Callable
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from lmcli import limits
from lmcli.analysis.means import MeansResult, column_means
from lmcli.analysis.plots.means import means_plot
from lmcli.analysis.plots.sample import samples
from lmcli.analysis.plots.terms import terms_plot
from lmcli.cli.options.output import figure_format
from lmcli.cli.output import Output
from lmcli.core.outcomes import Outcomes, group_name
from lmcli.design.study import Study
from lmcli.errors import Notice
from lmcli.estimators.model import FittedModel
from lmcli.render.result_figures import draw

T = TypeVar("T")
Subject = tuple[FittedModel, MeansResult | None]


def plotted(
    results: Outcomes[T], subject: Callable[[T], Subject], study: Study, level: float, output: Output, path: str
) -> Outcomes[T]:
    """Draws each group's means, if it has them, and else its terms' effects. The results gain any warning of that."""
    drawn = {group: subject(result) for group, result in islice(results.done.items(), limits.DRAWN_GROUPS)}
    plots = {}
    sampled = samples(study, {group: model for group, (model, _) in drawn.items()})
    for group, (model, means) in drawn.items():
        plots[group_name(study.roles.by, group)] = (
            means_plot(model, means.means, sampled[group], level)
            if means
            else terms_plot(model, column_means(study, model), sampled[group], level)
        )
    output.write(path, [draw(plots, figure_format(path))])
    cuts = [f"the first {len(drawn)} of {len(results.done):,} groups"] * (len(drawn) < len(results.done))
    cuts += [f"the first {limits.DRAWN_PANELS} panels of a model"] * any(plot.is_cut for plot in plots.values())
    notice = Notice("too_many_figures", f"the figure shows only {' and '.join(cuts)}")
    return replace(results, notices=(*results.notices, notice)) if cuts else results
