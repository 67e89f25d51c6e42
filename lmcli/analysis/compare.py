"""What `compare` works out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lmcli.analysis.fit import untested
from lmcli.analysis.reservations import about_design, about_errors
from lmcli.core.tails import chi2_p_value
from lmcli.core.types import Floats, Unavailable
from lmcli.design.cross_products import CrossProducts
from lmcli.design.design import Design
from lmcli.design.extras import Extras
from lmcli.errors import DataError, Notice, listed
from lmcli.estimation.fit import Fit, fit_design
from lmcli.estimation.inference import Inference, Test, complement
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.study import Study
from lmcli.formula.scales import Scale
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import Node


@dataclass(frozen=True)
class Nesting:
    """What the full model adds: directions in its Q, and the reduced model's residual along them."""

    directions: Floats
    gaps: Floats


@dataclass(frozen=True)
class Pair:
    """Two neighbours, by position, the smaller first."""

    reduced: int
    full: int
    nesting: Nesting | None
    test: Test = Unavailable("the models are not nested")
    likelihood_ratio: float = math.nan

    @property
    def relation(self) -> str:
        return "not_nested" if self.nesting is None else "nested" if len(self.nesting.gaps) else "same"

    @property
    def likelihood_p_value(self) -> float:
        if self.nesting is None or math.isnan(self.likelihood_ratio):
            return math.nan
        return chi2_p_value(self.likelihood_ratio, len(self.nesting.gaps))


@dataclass(frozen=True)
class Candidate:
    inference: Inference
    # What puts its likelihood on the scale that all the models share.
    log_jacobian: float

    @property
    def criteria(self) -> tuple[float, float, float]:
        """The log-likelihood, AIC and BIC."""
        fit, shift = self.inference.fit, self.log_jacobian
        return fit.log_likelihood() + shift, fit.aic() - 2 * shift, fit.bic() - 2 * shift


@dataclass(frozen=True)
class Comparison:
    candidates: list[Candidate]
    pairs: list[Pair]
    common_scale: Node | None
    notices: list[Notice]


def compare(study: Study, errors: CovarianceSpec) -> Outcomes[Comparison]:
    responses = [formula.response for formula in study.formulas]
    common = _common_scale(responses)
    scales = [None if response == common else Scale.of(response) for response in responses]

    def solve(sample: CrossProducts) -> tuple[list[Fit], list[Pair]]:
        fits = [study.fit(formula, sample) for formula in study.formulas]
        neighbours = (sorted(pair, key=lambda at: fits[at].rank) for pair in pairwise(range(len(fits))))
        return fits, [Pair(a, b, _nesting(fits[a], fits[b])) for a, b in neighbours]

    def conclude(inferences: list[Inference], pairs: list[Pair]) -> Comparison:
        sample = inferences[0].fit.sample
        jacobians = [scale.log_jacobian(sample.totals[scale.logged], sample.n) if scale else 0.0 for scale in scales]
        candidates = list(map(Candidate, inferences, jacobians))
        pairs = [_tested(pair, inferences[pair.full]) for pair in pairs]
        return Comparison(candidates, pairs, common if any(scales) else None, _notices(candidates, pairs))

    solved = study.solve(solve, Extras(totals=tuple(scale.logged for scale in scales if scale)))
    inferences = study.infer({group: fits for group, (fits, _) in solved.done.items()}, errors)
    return solved.then(lambda group, result: conclude(inferences(group), result[1]))


def _common_scale(responses: Sequence[Node]) -> Node:
    originals = [scale.original if (scale := Scale.of(response)) else response for response in responses]
    for common in (*responses, *originals):
        if all(common in choices for choices in zip(responses, originals)):
            return common
    raise DataError(
        f"the models have different responses ({listed(dict.fromkeys(map(str, responses)))})",
        "Compare models of one response, or of its log or square root",
    )


def _nesting(reduced: Fit, full: Fit) -> Nesting | None:
    small, large = reduced.design, full.design
    if small.formula.response != large.formula.response:
        return None
    columns = [small.working[at] for at in np.flatnonzero(reduced.kept)]
    probes = [*columns, small.difference(small.formula.offsets, large.formula.offsets), small.working[len(small)]]
    probed = fit_design(Design(large.formula, large.schema, large.basis, large.references, probes=probes), full.sample)
    if not probed.spans_probes[:-1].all():
        return None
    directions = complement(probed.probe_coordinates[:, : len(columns)])
    return Nesting(directions, probed.probe_coordinates[:, -1] @ directions)


def _tested(pair: Pair, full: Inference) -> Pair:
    if pair.nesting is None:
        return pair
    gaps, fit = pair.nesting.gaps, full.fit
    ratio = fit.n * math.log1p(gaps @ gaps / fit.rss) if fit.rss and len(gaps) else math.nan
    return replace(pair, test=full.wald(pair.nesting.directions, gaps), likelihood_ratio=ratio)


def _notices(candidates: list[Candidate], pairs: list[Pair]) -> list[Notice]:
    notices = candidates[0].inference.fit.sample.dropped.notices
    for number, candidate in enumerate(candidates, start=1):
        own = about_design(candidate.inference.fit) + about_errors(candidate.inference)
        if math.isnan(candidate.log_jacobian):
            own.append(Notice("no_jacobian", "its response is 0 in some row, so its likelihood has no common scale"))
        notices += [Notice(notice.code, f"model {number}: {notice.message}") for notice in own]
    for pair in pairs:
        names = f"models {min(pair.reduced, pair.full) + 1} and {max(pair.reduced, pair.full) + 1}"
        if pair.relation == "not_nested":
            notices.append(Notice("not_nested", f"{names} are not nested, so no F test applies: go by AIC and BIC"))
        elif pair.relation == "same":
            notices.append(Notice("same_model", f"{names} are the same model, spelled in two ways"))
        else:
            notices += untested(candidates[pair.full].inference.fit, {f"the test of {names}": pair.test})
    return notices
