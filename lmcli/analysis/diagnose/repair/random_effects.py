"""Random effects, for rows that share an ID or as the model has them already.

Residuals are modelled as e = Zu + ε, with u ~ N(0, σ²D) in each level. With A = (D⁻¹ + Z'Z)⁻¹ and u = AZ'e, the
deviance is n log Σ (e'e - e'Zu) + Σ log |I + DZ'Z|. EM steps find D.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.grouping import NO_GROUP, GroupSums
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import RandomEffects, Step
from lmcli.analysis.diagnose.whitening import Levels, RandomPart
from lmcli.core.types import Floats, Ints
from lmcli.formula.random_terms import RandomTerm
from lmcli.formula.terms import Term

_MOST_STEPS = 60
_TURNS = 2
_FEWEST_GROUPS_FOR_SLOPES = 6


def random_effects(fit: Refit, groups: GroupSums, name: str) -> Step:
    """An intercept, and one slope if that pays. It is judged on the groups' sums, since a sample splits them."""
    products, n = np.moveaxis(groups.products, 2, 0), groups.counts.sum()
    choices = [[0]]
    if len(groups.keys) >= _FEWEST_GROUPS_FOR_SLOPES and groups.counts.mean() > 2:
        choices += [[0, at] for at in range(1, len(groups.slopes) + 1) if _has_slopes(products, at)]
    costs = [math.comb(len(each) + 1, 2) * math.log(n) for each in choices]
    changes = [_covariance(products[:, [*each, -1]][:, :, [*each, -1]], n)[1] for each in choices]
    best = int(np.add(changes, costs).argmin())
    slopes = [groups.slopes[at - 1].variable for at in choices[best][1:]]
    term = RandomTerm(tuple(Term((slope,)) for slope in slopes), True, (name,))
    after, change = replace(fit, formula=replace(fit.formula, random=(*fit.formula.random, term))), changes[best]
    if fit.sample.is_whole:
        after = with_effects(after, fit.sample.rows.group_keys, term.terms)
        change = after.bic - fit.bic
    return Step(RandomEffects(name, next(iter(slopes), None)), after, change + costs[best])


def varies_within_groups(fit: Refit) -> bool:
    """If the response does not, random effects would leave no residuals."""
    keys, response = fit.sample.rows.group_keys, fit.sample.values(fit.formula.response)
    order = keys.argsort()
    steps = np.diff(response[order])[np.diff(keys[order]) == 0]
    return bool(steps.any()) or not len(steps)


def with_effects(fit: Refit, keys: Ints, terms: Sequence[Term], intercept: bool = True) -> Refit:
    """With D and the coefficients fitted in turns."""
    z = np.vstack([np.ones((int(intercept), len(keys))), *map(fit.sample.columns, terms)]) * (keys != NO_GROUP)
    after, levels = fit, Levels(fit.of_used(keys))
    for _ in range(_TURNS):
        columns = fit.whitened(np.vstack([z, after.errors]))
        sizes, directions = np.linalg.eigh(_covariance(levels.products(columns, columns), fit.n)[0])
        after = replace(fit, parts=(*fit.parts, RandomPart(keys, (directions * np.sqrt(sizes.clip(0))).T @ z)))
    return after


def _has_slopes(products: Floats, at: int) -> bool:
    within = products[:, at, at] - products[:, 0, at] ** 2 / products[:, 0, 0]
    return bool(np.median(within / products[:, 0, 0]) > 1e-6)


def _covariance(products: Floats, n: float) -> tuple[Floats, float]:
    """D, and the change that it makes to the deviance. `products` are among Z and e: (levels, k + 1, k + 1)."""
    zz, ze, total = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1].sum()
    identity, deviance = np.eye(zz.shape[1]), math.inf
    d = identity * n / zz[:, 0, 0].sum()
    for _ in range(_MOST_STEPS):
        inflated = identity + d @ zz
        a = np.linalg.solve(inflated, np.broadcast_to(d, zz.shape))
        modes = np.einsum("gij,gj->gi", a, ze)
        rss = max(total - (modes * ze).sum(), 1e-12 * total)
        deviance, before = n * math.log(rss / total) + float(np.linalg.slogdet(inflated)[1].sum()), deviance
        if before - deviance < 1e-3 + 1e-5 * n:
            break
        d = modes.T @ modes / len(modes) / (rss / n) + a.mean(axis=0)
    return d, deviance
