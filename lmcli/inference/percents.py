"""What one step of a column does to a logged response, in percent."""

from collections import Counter

import numpy as np

from lmcli.core.types import Floats
from lmcli.design.design import Design
from lmcli.estimators.model import FittedModel
from lmcli.formula.inputs import operands
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import calls_in, columns_in
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import coefficients
from lmcli.inference.estimability import estimable_coefficients


class PercentEffect(Frozen):
    term: str
    step: str
    # The estimate, and the ends of its interval.
    percents: Floats


def percent_effects(model: FittedModel, level: float) -> list[PercentEffect]:
    design = model.solution.design
    scale = Scale.of(design.formula.response)
    if scale is None or scale.log_of_base is None:
        return []
    effects, free, estimates = [], _terms_that_move_alone(design), coefficients(model)
    rows = np.c_[estimates.estimate, *estimates.interval(level)]
    for column, values, is_estimable in zip(design.columns, rows, estimable_coefficients(model.solution)):
        if column.term not in free or not is_estimable:
            continue
        step, size = "+1" if column.monomial else "against the reference", 1.0
        if len(column.monomial) == 1:
            variable = design.basis.recipe.variables[column.monomial[0]]
            # The lag of a log is the log of a lag.
            own_scale = Scale.of(operands(variable)[0] if calls_in(("lag",), variable)[:1] == [variable] else variable)
            if own_scale and own_scale.log_of_base:
                step, size = f"+1% in {own_scale.original}", np.log(1.01) / own_scale.log_of_base
        with np.errstate(over="ignore"):
            effects.append(PercentEffect(column.name, step, 100 * np.expm1(values * size * scale.log_of_base)))
    return effects


def _terms_that_move_alone(design: Design) -> set[Term]:
    """One step in such a term's column changes no other column, and so has one effect."""
    formula = design.formula
    uses = Counter(
        name for parts in (*(term.parts for term in formula.terms), formula.offsets) for name in columns_in(*parts)
    )
    return {
        term
        for term, own in design.columns_by_term.items()
        if len(term.parts) == 1
        and all(uses[name] == 1 for name in columns_in(*term.parts))
        and (design.reference_of(term) is not None if design.schema.factors_of(term) else len(own) == 1)
    }
