"""Whether the model misses the product of two of its terms. It is judged on the sample.

For added columns Z, with C = Z'Z - Z'QQ'Z, the fall in the residual sum of squares is e'Z C⁻¹ Z'e.
"""

from collections.abc import Callable
from itertools import combinations

from lmcli.analysis.diagnose.measures import ResidualScale
from lmcli.analysis.diagnose.sample import Sample, crossed
from lmcli.analysis.diagnose.statistics import SPANNED, Statistic, added_test
from lmcli.core.cholesky import cholesky
from lmcli.core.types import Floats
from lmcli.formula.syntax import columns_in
from lmcli.formula.terms import Formula, Term
from lmcli.frozen import Frozen

_MOST_TERMS = 20
_MOST_COLUMNS = 60


class Interaction(Frozen):
    term: Term
    # Its p-value allows for all the pairs that were tried.
    test: Statistic
    tried: int


def best_interaction(
    sample: Sample, formula: Formula, whitened: Callable[[Floats], Floats], q: Floats, e: Floats, scale: ResidualScale
) -> Interaction | None:
    terms = [term for term in sample.refitted(formula) if _is_main_effect(sample, term)][:_MOST_TERMS]
    present, sources = (
        {frozenset(term.parts) for term in formula.terms},
        [set(columns_in(*each.parts)) for each in terms],
    )
    found = []
    for (a, of_a), (b, of_b) in combinations(zip(terms, sources), 2):
        pair = Term(a.parts + b.parts)
        if of_a & of_b or frozenset(pair.parts) in present or sample.width(pair) > _MOST_COLUMNS:
            continue
        added = whitened(crossed(sample.columns(a), sample.columns(b)))
        gram, by_q = added @ added.T, added @ q.T
        factor = cholesky(gram - by_q @ by_q.T, SPANNED * gram.diagonal())
        share, columns = float(((added @ e @ factor.r_inverse) ** 2).sum() / scale.rss), int(factor.kept.sum())
        if 0 < columns <= scale.df / 2:
            f, p_value = added_test(share, columns, scale.df)
            found.append((p_value, -share, f, pair))
    if not found:
        return None
    p_value, share, f, pair = min(found, key=lambda each: each[:2])
    test = Statistic("linearity", "interaction", pair.label, f, min(p_value * len(found), 1), -share)
    return Interaction(pair, test, len(found))


def _is_main_effect(sample: Sample, term: Term) -> bool:
    """A lone power is none: its product would lack the lower one's."""
    part = sample.part(term.parts[0])
    return len(term.parts) == 1 and (isinstance(part, str) or len(part[0]) == 1)
