"""The tables and screen of absorbed terms."""

from __future__ import annotations

import shlex

from lmcli.errors import counted
from lmcli.estimators.absorbed import absorbed_effects
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel
from lmcli.formula.syntax import Name
from lmcli.report.model import Paragraph, Table, Text, Value


def absorbed_fields(model: FittedModel) -> dict[str, Value]:
    absorbed = absorbed_effects(model.solution)
    values = (absorbed.r_squared_within, absorbed.singletons) if absorbed else (None, None)
    return dict(zip(("r_squared_within", "n_singletons"), values))


def absorbed_table(model: FittedModel) -> Table:
    levels = absorbed.levels if (absorbed := absorbed_effects(model.solution)) else {}
    return Table.of("term n_levels", zip(map(":".join, levels), levels.values()))


def effects_table(model: FittedModel) -> Table:
    found = absorbed.estimates() if (absorbed := absorbed_effects(model.solution)) else []
    rows = ((":".join(term), *row) for term, levels, values in found for row in zip(levels, values.tolist()))
    return Table.of("term level estimate", rows)


def how_absorbed(model: FittedModel) -> list[Text]:
    """For the heading."""
    if not (absorbed := absorbed_effects(model.solution)):
        return []
    terms = ", ".join(f"{term} ({counted(levels, 'level')})" for term, levels in absorbed_table(model).rows)
    alone = f"; left out {counted(absorbed.singletons, 'row')} alone in a level" if absorbed.singletons else ""
    return [Text(f"Absorbed: {terms}{alone}")]


def nested_dummies(model: FittedModel) -> Paragraph:
    covariance, factors = model.covariance, model.solution.design.levels
    nested = [term[0] for term in covariance.nested if len(term) == 1] if isinstance(covariance, Sandwich) else []
    absorbed = {name for term in model.solution.design.formula.absorbed for name in term}
    if not (names := [name for name in nested if name in factors and name not in absorbed]):
        return []
    option = shlex.join(["--absorb", *(str(Name(name)) for name in names)])
    return [
        Text(
            f"The levels of {' and '.join(names)} are nested in the clusters, and counting them as coefficients "
            f"widens these errors. To leave them out of the count, move them from the terms to {option}."
        )
    ]
