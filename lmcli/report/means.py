"""The tables and screen of marginal means and their pairs."""

import numpy as np

from lmcli.analysis.means import MeansResult
from lmcli.design.design import Design
from lmcli.design.time.steps import date_text
from lmcli.errors import Notice, listed
from lmcli.formula.means_spec import written
from lmcli.formula.scales import Scale
from lmcli.report.commands import Invocation
from lmcli.report.fit import interval_headings
from lmcli.report.model import Paragraph, Table, Text, Value, View
from lmcli.report.numbers import p_is, significant

_MOST_PAIRS = 28
_MEANS = "level estimate std_error conf_low conf_high within n df"
_PAIRS = "contrast estimate std_error p_value conf_low conf_high within df"


def means_table(result: MeansResult | None, scale: Scale | None, level: float) -> Table:
    names = _MEANS + " original original_low original_high" * bool(scale)
    if result is None:
        return Table.of(names, [])
    request, cells, means = result.means.request, result.means.cells, result.means.estimates
    low, high = means.interval(level)
    columns = [map(request.label, cells), *_lists(means.estimate, means.std_error, low, high)]
    columns += [map(request.family, cells), result.counts, *_lists(np.broadcast_to(means.df, len(cells)))]
    if scale:
        ends = (low, high) if scale.is_increasing else (high, low)
        columns += _lists(*map(scale.back, (means.estimate, *ends)))
    return Table.of(names, zip(*columns))


def pairs_table(result: MeansResult | None, scale: Scale | None, level: float, sign: str = "-") -> Table:
    log_of_base = scale and scale.log_of_base
    names = _PAIRS + " ratio ratio_low ratio_high" * bool(log_of_base)
    if result is None:
        return Table.of(names, [])
    request, cells, rows = result.means.request, result.means.cells, list[tuple[Value, ...]]()
    labels, families = list(map(request.label, cells)), list(map(request.family, cells))
    for family in result.means.families or ():
        (later, earlier), differences = _lists(family.later, family.earlier), family.differences
        low, high = family.interval(level)
        columns = [[f"{labels[b]} {sign} {labels[a]}" for b, a in zip(later, earlier)]]
        columns += _lists(differences.estimate, differences.std_error, family.p_values, low, high)
        columns += [[families[at] for at in later], *_lists(np.broadcast_to(differences.df, len(later)))]
        if log_of_base:
            with np.errstate(over="ignore"):
                columns += _lists(*np.exp(np.array([differences.estimate, low, high]) * log_of_base))
        rows += zip(*columns)
    return Table.of(names, rows)


def _lists(*arrays: np.ndarray) -> list[list]:
    return [array.tolist() for array in arrays]


def means_paragraphs(result: MeansResult, design: Design, means: Table, pairs: Table, level: float) -> list[Paragraph]:
    request, response, intervals = result.means.request, design.formula.response, interval_headings(level)
    scale = Scale.of(response)
    within, compared = {"within": ":".join(request.within)}, ":".join(request.compared)
    df = {"df": "df"} if np.ndim(result.means.estimates.df) else {}
    mean = {**within, "level": compared, "n": "n"}

    def transformed(key: str, heading: str) -> dict[str, str]:
        return {key: heading, f"{key}_low": intervals["conf_low"], f"{key}_high": intervals["conf_high"]}

    title = f"{'Means' if design.schema.one_way_factor(design.formula) else 'Marginal means'} of {response}"
    paragraphs: list[Paragraph] = [
        [Text(title + _conditions(result, design)), View(means, {**mean, **intervals, "estimate": "Mean", **df})]
    ]
    if scale:
        title = f"On the scale of {scale.back_name}, where they estimate medians"
        paragraphs.append([Text(title), View(means, mean | transformed("original", "Median"))])
    if not pairs.rows:
        return paragraphs
    title, headings = f"Differences in {response}", {**intervals, "estimate": "Difference"}
    if scale and scale.log_of_base:
        title, headings = f"Ratios of {scale.original}", transformed("ratio", "Ratio")
        pairs = pairs_table(result, scale, level, sign="/")
    view = View(_clearest(pairs), {**within, "contrast": compared, **headings, **df, "p_value": "p"})
    cut = [Text(f"The {_MOST_PAIRS} clearest of {len(pairs.rows):,} pairs. --table pairs gives them all.")]
    return [*paragraphs, [Text(title + _adjustment(result)), view, *cut * (view.table is not pairs)]]


def _conditions(result: MeansResult, design: Design) -> str:
    request = result.means.request
    held = [f"{name} = {level}" for name, level in request.levels.items()]
    held += [f"{name} = {_held_at(result, name)}" for name in request.values]
    others = [name for name in design.levels if name not in request.factors]
    return f", at {listed(held)}" * bool(held) + f", averaged over {listed(others)}" * bool(others)


def _held_at(result: MeansResult, column: str) -> str:
    value = result.means.request.values[column]
    if column in result.dates:
        return date_text(value)[:16]
    return f"{value:g}" if float(f"{value:g}") == value else significant(value)


def _adjustment(result: MeansResult) -> str:
    request = result.means.request
    if all(len(family.later) < 2 for family in result.means.families or ()):
        return ""
    if request.adjustment == "none":
        return ", not adjusted for their number"
    each = f" within each {':'.join(request.within)}" * bool(request.within)
    intervals = " (intervals by Bonferroni's)" * (request.adjustment == "holm")
    return f", adjusted by {request.adjustment.title()}'s method{each}{intervals}"


def _clearest(pairs: Table) -> Table:
    if len(pairs.rows) <= _MOST_PAIRS:
        return pairs
    chosen = np.argsort(pairs.column("p_value"), kind="stable")[:_MOST_PAIRS]
    return Table(pairs.columns, [pairs.rows[at] for at in chosen])


def interaction_notices(result: MeansResult, design: Design, invocation: Invocation, *more: str) -> list[Notice]:
    """`more` are the user's other options, which the suggested command repeats."""
    if not result.hidden:
        return []
    request, spec = result.means.request, result.spec
    factors = list(dict.fromkeys(name for each in result.hidden for name in each.factors))
    columns = list(dict.fromkeys(name for each in result.hidden for name in each.columns))
    options = ["--means", written(request.compared, [*request.within, *factors])]
    at = [*spec.at, *((name, _held_at(result, name)) for name in columns)]
    options += [word for name, value in at for word in ("--at", f"{name}={value}")]
    options += ["--against", spec.against] if spec.against else []
    options += ["--adjust", spec.adjust] if spec.adjust else []
    evidence = listed(f"{each.term.label}, {p_is(each.p_value)}" for each in result.hidden)
    remedies = [f"within each {':'.join(factors)}"] * bool(factors)
    remedies += [f"at several values of {listed(columns)}"] * bool(columns)
    message = (
        f"the effect of {':'.join(request.compared)} depends on {listed([*factors, *columns])} ({evidence}), "
        f"so these means may mislead. Compare them {' and '.join(remedies)}:"
    )
    return [Notice("interaction", f"{message}\n    {invocation.command('anova', design.formula, *options, *more)}")]
