"""A term's hypothesis Lb = 0 in a model with variance parameters, as lmerTest and SAS state it.

L comes from the design alone, and so from the least-squares solution: what is tested does not change with the estimated
variances. Satterthwaite's degrees of freedom depend on the very rows of L, not only their span, so those are fixed too.
"""

import numpy as np

from lmcli.core.types import Floats
from lmcli.design.coding import Column
from lmcli.design.design import Design
from lmcli.estimators.model import HasVariances
from lmcli.formula.terms import Term
from lmcli.inference.contrasts import ContrastMatrix
from lmcli.inference.wald import RestrictionMatrix


def containing_by_factors(design: Design, term: Term) -> list[Term]:
    """The terms that add only factors to it. So g:x contains x, but not g."""
    return [
        other
        for other in design.formula.terms
        if term.is_margin_of(other)
        and all(
            isinstance(part, str) or node in term.parts for node, part in zip(other.parts, design.schema.parts[other])
        )
    ]


def generalized(model: HasVariances, restrictions: RestrictionMatrix, term: Term, kind: int) -> RestrictionMatrix:
    """Restrictions that were found under least squares, as the same L on the model's own coefficients."""
    ols, rows = model.least_squares, restrictions.directions.T
    own = ols.design.columns_by_term[term]
    own = own[ols.kept[own]]
    if len(own) == restrictions.count:
        # L's block for the term's own raw columns.
        block = rows @ ols.projections(own)
        if kind == 3:
            rows = _against_references([ols.design.columns[at] for at in own]) @ np.linalg.pinv(block) @ rows
        else:
            rotation, triangle = np.linalg.qr(block)
            rows = (rotation / np.where(triangle.diagonal(), triangle.diagonal(), 1)).T @ rows
    cov_factor = rows @ (ols.r @ model.solution.r_inverse)
    return RestrictionMatrix.of(ContrastMatrix(cov_factor @ model.solution.effects, cov_factor))


def _against_references(columns: list[Column]) -> Floats:
    """Takes a term's coefficients under sum-to-zero coding to differences from the reference levels."""
    monomials = np.array([str(column.monomial) for column in columns])
    matrix = np.equal.outer(monomials, monomials).astype(float)
    for picks in zip(*(column.pattern for column in columns)):
        levels = np.array([level for _, level, _ in picks])
        matrix *= np.equal.outer(levels, levels) + float(picks[0][2] is not None)
    return matrix
