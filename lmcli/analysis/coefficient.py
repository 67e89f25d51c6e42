"""A coefficient as a table of several models shows it, whether it was just fitted or read from a file."""

from __future__ import annotations

from lmcli.estimators.model import FittedModel
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import coefficients
from lmcli.inference.estimability import estimable_coefficients


class Coefficient(Frozen):
    term: str
    estimate: float | None
    std_error: float | None
    p_value: float | None
    estimable: bool = True

    @staticmethod
    def all_of(model: FittedModel) -> list[Coefficient]:
        estimates = coefficients(model)
        columns = estimates.estimate, estimates.std_error, estimates.p_value, estimable_coefficients(model.solution)
        return list(map(Coefficient, model.solution.design.names, *(column.tolist() for column in columns)))
