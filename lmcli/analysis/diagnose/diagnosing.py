"""What `diagnose` works out. How the residuals are had depends on the model; the checks of them do not."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.diagnosis import Diagnosis, least_squares_diagnoses
from lmcli.analysis.fitting import fit_formula
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell
from lmcli.design.study import Study
from lmcli.estimators.model import FittedModel, HasVariances


def diagnose(study: Study, top: int, ordered: bool) -> Outcomes[Diagnosis]:
    models = fit_formula(study)
    found = _diagnoses(study, models.done, top, ordered or bool(study.roles.time))
    # A repair's command fits every group again, so a log that it advises must be defined in all of them.
    least = np.min([each.evidence.least for each in found.values()], axis=0)
    return models.then(lambda group, _: replace(found[group], evidence=replace(found[group].evidence, least=least)))


def _diagnoses(study: Study, models: Mapping[Cell, FittedModel], top: int, ordered: bool) -> dict[Cell, Diagnosis]:
    if with_variances := {group: model for group, model in models.items() if isinstance(model, HasVariances)}:
        from lmcli.analysis.diagnose.conditional import conditional_diagnoses

        return conditional_diagnoses(study, with_variances, top, ordered)
    if study.formulas[0].absorbed:
        from lmcli.analysis.diagnose.absorbed import absorbed_diagnoses

        return absorbed_diagnoses(study, models, top, ordered)
    return least_squares_diagnoses(study, models, top, ordered)
