"""The one best change to a model that fails a check.

Candidates are ranked by BIC on the scale of y, plus a charge for how they were chosen and for the checks that they
leave failing. One is passed over if it mends nothing, or if its gain rests on a few rows.
"""

import math
from collections.abc import Iterator

from lmcli.analysis.diagnose.repair import errors, formulas
from lmcli.analysis.diagnose.repair.change import CLEAR_GAIN, LEAST_GAIN, Step, Transform
from lmcli.analysis.diagnose.repair.far_rows import FarRows
from lmcli.analysis.diagnose.repair.stage import Stage

_LEFT_FAILING = {"fail": 4.0, "warn": 1.0}
_MOST_CHECKED = 5


def best_step(stage: Stage) -> Step | None:
    if not stage.troubles or stage.fit.is_exact:
        return None
    far, needed = FarRows(stage), LEAST_GAIN if stage.failed else CLEAR_GAIN
    steps = [step for step in (*_candidates(stage), far.found) if step and step.score < -needed]
    best, bar = None, math.inf
    for step in sorted(steps, key=lambda each: each.score)[:_MOST_CHECKED]:
        if step.score < bar and _is_sound(stage, far, step):
            score = step.score + sum(_LEFT_FAILING[grade] for grade in stage.left_by(step).values())
            best, bar = (step, score) if score < bar else (best, bar)
    return best or far.named


def _candidates(stage: Stage) -> Iterator[Step]:
    fit = stage.fit
    covariates = fit.sample.covariates(fit.formula)
    suspects = [x for x in stage.checks.most_curved if x in covariates]
    if stage.calls_for("transform"):
        yield from formulas.transforms(fit, suspects, stage.least)
    if stage.calls_for("curve"):
        yield from formulas.curves(fit, suspects)
        yield from formulas.interaction(fit)
    if stage.calls_for("variance"):
        yield from sorted(errors.variances(fit, stage.least), key=lambda each: each.score)[:1]
    if stage.calls_for("autocorrelation"):
        yield errors.autoregression(fit, stage.checks.tests("autocorrelation")[-1].size)


def _is_sound(stage: Stage, far: FarRows, step: Step) -> bool:
    change = step.change
    if change.kind == "rows":
        return far.are_worth_naming(step)
    # A change to the terms may leave another curve to find, so its gain is proof enough.
    changes_terms = change.covariates if isinstance(change, Transform) else change.kind in ("curve", "interaction")
    mends = (changes_terms and "linearity" in stage.troubles) or stage.mended_by(step)
    return bool(mends) and (change.kind == "autocorrelation" or not far.carry(step))
