"""Why some statistics of a fit are missing."""

from collections import defaultdict
from unicodedata import normalize

import numpy as np

from lmcli.errors import Notice, counted, listed, quoted
from lmcli.estimation.fit import NEARLY_ALIASED, Fit
from lmcli.estimation.inference import Inference

_NAMED = 8
_FEW_CLUSTERS = 20


def reservations(inference: Inference) -> list[Notice]:
    fit = inference.fit
    return [*fit.sample.dropped.notices, *about_design(fit), *about_errors(inference)]


def about_design(fit: Fit) -> list[Notice]:
    notices = [
        Notice(
            "single_level", f"{name} has only the level {levels[0]} in the rows used, so it has no effect to estimate"
        )
        for name, levels in fit.design.levels.items()
        if len(levels) == 1
    ]
    notices += [notice for name, levels in fit.design.levels.items() for notice in _similar_levels(name, levels)]
    if not fit.kept.all():
        notices.append(_aliased(fit))
    notices += _near_aliases(fit)
    if fit.df_residual <= 0:
        message = f"no residual degrees of freedom are left of {counted(fit.n, 'row')}, so there are no errors or tests"
        notices.append(Notice("no_residual_df", message))
    elif fit.has_flat_response:
        notices.append(Notice("constant_response", "the response is constant, so there is no R² and nothing to test"))
    elif fit.is_exact:
        message = "the fit is exact: standard errors are 0, and tests and the likelihood are undefined"
        notices.append(Notice("exact_fit", message))
    return notices


def about_errors(inference: Inference) -> list[Notice]:
    fit, label = inference.fit, inference.covariance.label
    if inference.covariance.matrix is None:
        return []
    names = np.array(fit.design.names, dtype=object)
    lost = np.isnan(inference.coefficients.std_error) & fit.kept
    alone = lost & inference.rests_on_one_row(fit.loadings)
    notices = []
    if (clusters := inference.covariance.clusters) and clusters < _FEW_CLUSTERS:
        message = (
            f"there are only {clusters} clusters. With under {_FEW_CLUSTERS}, clustered errors tend to be too small "
            "and tests to reject too often, joint tests most of all"
        )
        notices.append(Notice("few_clusters", message))
    if alone.any():
        message = f"no {label} standard error for {listed(names[alone])}: each depends on a row of leverage 1"
        notices.append(Notice("leverage_one", message))
    if (lost & ~alone).any():
        message = f"no standard error for {listed(names[lost & ~alone])}: the variance ({label}) collapses to zero"
        notices.append(Notice("collapsed_variance", message))
    return notices


def _similar_levels(name: str, levels: list[str]) -> list[Notice]:
    alike = defaultdict(list)
    for level in levels:
        alike[normalize("NFKC", level).casefold().rstrip(".,;:!? ")].append(quoted(level))
    twins = listed((" and ".join(each) for each in alike.values() if len(each) > 1), 3)
    message = f"{name} has levels that differ only in case, width or end punctuation, and are fitted apart: {twins}"
    return [Notice("similar_levels", message)] if twins else []


def _aliased(fit: Fit) -> Notice:
    names, reasons = fit.design.names, []
    aliased = fit.dependencies
    for column, others in list(aliased.items())[:_NAMED]:
        if not len(others):
            empty = fit.design.columns[column].pattern
            reasons.append(f"{names[column]} {'has no rows' if empty else 'is always zero'}")
        else:
            reasons.append(f"{names[column]} depends on {listed(names[other] for other in others)}")
    more = f"; and {len(aliased) - _NAMED:,} more" if len(aliased) > _NAMED else ""
    return Notice("aliased", f"{counted(len(aliased), 'column')} aliased and not estimated: {'; '.join(reasons)}{more}")


def _near_aliases(fit: Fit) -> list[Notice]:
    design, reasons = fit.design, []
    for column, others in fit.near_dependencies.items():
        sources = [design.sources(at) for at in (column, *others)]
        # Powers and products overlap with their own parts by construction, and harmlessly.
        if frozenset().union(*sources) not in sources:
            reasons.append(f"{design.names[column]} follows from {listed(design.names[at] for at in others)}")
    message = (
        f"nearly aliased: {'; '.join(reasons[:_NAMED])}, to within {NEARLY_ALIASED:.2%} of its spread. "
        "These coefficients may rest on rounding: leave out one of the columns"
    )
    return [Notice("near_aliased", message)] if reasons else []
