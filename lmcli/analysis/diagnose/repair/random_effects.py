"""The repair for rows that share an ID: a random intercept, and perhaps a slope.

The coefficients stay as they are, and the residuals are modelled as e = Zu + ε, with u ~ N(0, σ²D) in each group. With
A = (D⁻¹ + Z'Z)⁻¹ and u = AZ'e, the deviance is n log Σ (e'e - e'Zu) + Σ log |I + DZ'Z|. EM steps find D.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lmcli.analysis.diagnose.grouping import GroupSums, group_columns
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import RandomEffects, Step
from lmcli.core.types import Floats

_MOST_STEPS = 40
_FEWEST_GROUPS_FOR_SLOPES = 6


@dataclass(frozen=True)
class _Effects:
    # Of Z.
    columns: list[int]
    # (groups, columns), in units of the first fit's σ.
    modes: Floats
    bic_change: float


def random_effects(fit: Refit, groups: GroupSums, sigma: float) -> Step:
    choices = [[0]]
    if len(groups.keys) >= _FEWEST_GROUPS_FOR_SLOPES and groups.counts.mean() > 2:
        choices += [[0, at] for at in range(1, len(groups.slopes) + 1) if _varies_within(groups, at)]
    best = min((_effects(groups, columns) for columns in choices), key=lambda each: each.bic_change)
    if fit.sample.is_whole:
        rows = fit.sample.rows
        places = groups.keys.searchsorted(rows.group_keys).clip(max=len(groups.keys) - 1)
        z = group_columns(np.ones(len(rows)), groups.slopes, rows.values)[best.columns]
        shifts = sigma * (z * best.modes[places].T).sum(axis=0) * (groups.keys[places] == rows.group_keys)
        fit = replace(fit, offset=fit.offset + shifts)
    slope = groups.slopes[best.columns[1] - 1].variable if best.columns[1:] else None
    return Step(RandomEffects(slope), fit, best.bic_change)


def _varies_within(groups: GroupSums, at: int) -> bool:
    products = groups.products
    within = products[at, at] - products[0, at] ** 2 / products[0, 0]
    return bool(np.median(within / products[0, 0]) > 1e-6)


def _effects(groups: GroupSums, columns: list[int]) -> _Effects:
    products = np.moveaxis(groups.products, 2, 0)
    zz, ze, total = products[:, columns][:, :, columns], products[:, columns, -1], products[:, -1, -1].sum()
    n, identity = groups.counts.sum(), np.eye(len(columns))
    d, deviance = identity * groups.counts.sum() / zz[:, 0, 0].sum(), math.inf
    for _ in range(_MOST_STEPS):
        inflated = identity + d @ zz
        a = np.linalg.solve(inflated, np.broadcast_to(d, zz.shape))
        modes = np.einsum("gij,gj->gi", a, ze)
        rss = max(total - (modes * ze).sum(), 1e-12 * total)
        deviance, before = n * math.log(rss / total) + np.linalg.slogdet(inflated)[1].sum(), deviance
        if before - deviance < 1e-3 + 1e-5 * n:
            break
        d = modes.T @ modes / len(modes) / (rss / n) + a.mean(axis=0)
    return _Effects(columns, modes, float(deviance + math.comb(len(columns) + 1, 2) * math.log(n)))
