"""Repairs that change the formula: transforms, a curve, an interaction."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.curvature import spline_argument
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import Curve, Product, Step, Transform
from lmcli.core.types import Floats
from lmcli.formula.syntax import Call, Chain, Literal, Name, Node, columns_in
from lmcli.formula.terms import Formula, Term

_MOST_SCALES = 3
_MOST_LOGS = 6
_MOST_CURVES = 3
_FORMS_TRIED = 4
_MOST_CODES = 20
# Over a narrower ratio of its ends, a covariate's log is all but a straight line.
_LEAST_RATIO = 1.5
_SPLINE_DFS = (3, 4, 5, 6, 8, 10)
# What a less usual form must gain over the usual one.
_UNUSUAL = 2.0


def transforms(fit: Refit, suspects: Sequence[Node], least: Mapping[Node, float]) -> Iterator[Step]:
    """Each scale of the response is tried with no logs of covariates and with all. The best get them one by one."""
    logs = {x: log for x in suspects if (log := _log_of_covariate(fit, x, least))}

    def step(scaled: Refit, charge: float, logged: Collection[Node]) -> Step:
        new = {x: logs[x] for x in fit.sample.covariates(fit.formula) if x in logged}
        after = replace(scaled, formula=_substituted(scaled.formula, new)) if new else scaled
        change = Transform(None if scaled is fit else scaled.formula.response, tuple(new.values()))
        # To log them all is hardly a choice.
        choices = 0.5 if len(new) == len(logs) > 0 else len(new)
        return Step(change, after, after.bic - fit.bic, charge + _UNUSUAL * choices)

    scales = [(scale, step(*scale, ()), step(*scale, logs)) for scale in [(fit, 0.0), *_responses(fit, least)]]
    scales.sort(key=lambda each: min(each[1].score, each[2].score))
    for scale, best, with_all in scales[:_MOST_SCALES]:
        chosen: list[Node] = []
        for x in list(logs)[:_MOST_LOGS]:
            if (trial := step(*scale, [*chosen, x])).score < best.score:
                best, chosen = trial, [*chosen, x]
        best = min(best, with_all, key=lambda each: each.score)
        if best.after is not fit:
            yield best


def _log_of_covariate(fit: Refit, x: Node, least: Mapping[Node, float]) -> Node | None:
    """Only of a column that the formula takes as it is."""
    if not isinstance(x, Name) or not fit.sample.has_constant or least.get(x, -1) < 0:
        return None
    terms = [term for term in fit.formula.terms if x.text in columns_in(*term.parts)]
    parts = {part for term in terms for part in term.parts if x.text in columns_in(part)}
    values = fit.of_used(fit.sample.values(x))
    others = [term for each in fit.formula.with_variance_columns[1:] for term in each.terms]
    if any(x.text in columns_in(*term.parts) for term in others):
        return None
    if parts != {x} or fit.sample.held.intersection(terms) or values.max() < _LEAST_RATIO * least[x]:
        return None
    if len(np.unique(values[:1000])) < 3 or not (least[x] > 0 or _may_add_one(values)):
        return None
    return Call("log" if least[x] > 0 else "log1p", (x,))


def _may_add_one(values: Floats) -> bool:
    """log1p depends on the units, and makes sense where 1 is about the smallest step, as in counts."""
    return bool(np.median(values[values > 0]) > 1) if values.any() else False


def _responses(fit: Refit, least: Mapping[Node, float]) -> Iterator[tuple[Refit, float]]:
    """The other scales. A response that is transformed already may also go back to its own."""
    current = fit.formula.response
    y = _untransformed(current)
    if fit.formula.offsets or not fit.sample.has_constant or least.get(y, -1) < 0:
        return
    values = fit.sample.values(y)
    if len(np.unique(values)) < 3:
        return
    scales = _scales(y, values, is_positive=least[y] > 0)
    # A variance function would be fitted anew on another scale.
    sds = np.ones(len(values)) if fit.formula.errors else fit.sds
    for response, (slopes, charge) in scales.items() if current in scales else ():
        if response != current and charge < math.inf:
            # What is not refitted is carried to the new scale by the slope there.
            ratios, offset = slopes / scales[current][0], fit.offset - fit.offset.mean()
            if offset.any():
                offset = offset * np.interp(fit.fitted - offset / 2, *_sorted(fit.sample.values(current), ratios))
            formula, log_jacobians = replace(fit.formula, response=response), fit.log_jacobians + np.log(np.abs(ratios))
            yield replace(fit, formula=formula, log_jacobians=log_jacobians, offset=offset, sds=sds), charge


def _untransformed(response: Node) -> Node:
    match response:
        case Call("log" | "log2" | "log10" | "log1p" | "sqrt", (Name() as y,)):
            return y
        case Call("I", (Chain(Literal("1"), (("/", Name() as y),)),)):
            return y
    return response


def _scales(y: Node, values: Floats, is_positive: bool) -> dict[Node, tuple[Floats, float]]:
    """Each with its derivative in every row, and its charge. Other bases of the log are known, but never advised."""
    # A zero stands for anything up to half of the next value, which keeps its derivative finite.
    positive = np.maximum(values, values[values > 0].min() / 4)
    inner = y.arguments[0] if isinstance(y, Call) and y.function == "I" else y
    scales = {y: (np.ones(len(values)), 0.0), Call("sqrt", (inner,)): (positive**-0.5 / 2, _UNUSUAL)}
    scales[Call("log1p", (inner,))] = (
        1 / (1 + values.clip(0)),
        _UNUSUAL if not is_positive and _may_add_one(values) else math.inf,
    )
    if is_positive:
        scales[Call("log", (inner,))] = 1 / positive, 0.0
        scales |= {Call(f"log{base}", (inner,)): (1 / positive / math.log(base), math.inf) for base in (2, 10)}
    if is_positive and isinstance(y, Name):
        scales[Call("I", (Chain(Literal("1"), (("/", y),)),))] = -(positive**-2), _UNUSUAL
    return scales


def _sorted(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    order = x.argsort()
    return x[order], y[order]


def _substituted(formula: Formula, new: Mapping[Node, Node]) -> Formula:
    terms = (Term(tuple(new.get(part, part) for part in term.parts)) for term in formula.terms)
    return replace(formula, terms=tuple(terms))


def curves(fit: Refit, suspects: Sequence[Node]) -> Iterator[Step]:
    """The best for each of the most curved covariates. Forms are tried from the stiffest, while they gain."""
    for x in suspects[:_MOST_CURVES]:
        steps: list[Step] = []
        for form, formula, charge in _curves_in(fit, x):
            if len(steps) > _FORMS_TRIED and min(each.score for each in steps[-2:]) > min(each.score for each in steps):
                break
            after = replace(fit, formula=formula)
            if after.rank > fit.rank and after.df >= max(after.rank - fit.rank, 2):
                steps.append(Step(Curve(x, form), after, after.bic - fit.bic, charge + 2 * math.log(len(suspects))))
        if steps:
            yield min(steps, key=lambda each: each.score)


def _curves_in(fit: Refit, x: Node) -> Iterator[tuple[str, Formula, float]]:
    """A spline or a factor takes the place of the covariate's terms, so it needs them to be in no interaction."""
    formula, sample = fit.formula, fit.sample
    involved = [term for term in formula.terms if set(columns_in(x)) & set(columns_in(*term.parts))]
    parts = {term: sample.part(term.parts[0]) for term in involved if len(term.parts) == 1}
    numeric = {term: part for term, part in parts.items() if not isinstance(part, str)}
    own = {term: part for term, part in numeric.items() if set(map(spline_argument, chain(*part))) == {x}}
    is_replaceable = len(own) == len(involved) and sample.has_constant
    levels = np.unique(fit.of_used(sample.values(x)))

    def replaced(part: Node) -> Formula:
        first, *others = own
        terms = (Term((part,)) if term == first else term for term in formula.terms if term not in others)
        return replace(formula, terms=tuple(terms))

    # A few whole numbers may be codes. A polynomial through them all would be that factor in disguise.
    may_be_codes = is_replaceable and isinstance(x, Name) and 3 < len(levels) <= _MOST_CODES and not (levels % 1).any()
    if may_be_codes:
        yield "factor", replaced(Call("factor", (x,))), 0
    if all(part[0][0] == x for part in own.values()):
        degree = max((len(each) for part in own.values() for each in part), default=1)
        base = Call("I", (x,)) if isinstance(x, Chain) or str(x).startswith("-") else x
        powers = [Term((Chain(base, (("^", Literal(str(power))),)),)) for power in range(degree + 1, 4)]
        for count in range(1, len(powers) + 1):
            yield ("square", "cubic")[degree + count - 2], _with_terms(formula, powers[:count]), _UNUSUAL * (count - 1)
    for df in _SPLINE_DFS if is_replaceable else ():
        if df < len(levels) - 1 and df <= fit.df / 4:
            yield "spline", replaced(Call("ns", (x, Literal(str(df))))), _UNUSUAL


def interaction(fit: Refit) -> Iterator[Step]:
    if best := fit.interaction:
        after = replace(fit, formula=_with_terms(fit.formula, [best.term]))
        yield Step(Product(best.term), after, after.bic - fit.bic, 2 * math.log(best.tried))


def _with_terms(formula: Formula, more: Sequence[Term]) -> Formula:
    return replace(formula, terms=tuple(sorted((*formula.terms, *more), key=lambda term: len(term.parts))))
