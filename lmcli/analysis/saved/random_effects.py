"""Between a model's random effects and their part of its file."""

import numpy as np
from scipy import sparse

from lmcli.analysis.saved import schema
from lmcli.analysis.saved.schema import matrix_of, packed, require
from lmcli.data.dictionary import Dictionary
from lmcli.estimators.mixed.level_predictor import LevelPredictor, RandomPart
from lmcli.estimators.mixed.random_effects import RandomEffects


def to_random(predictor: LevelPredictor) -> schema.Random:
    effects, t = predictor.effects, predictor.effects.t.tocoo()
    groupings = [
        schema.RandomGrouping(part.grouping, part.levels.cells, start, packed(part.in_basis.T), packed(part.factor))
        for part, start in zip(predictor.parts, effects.starts)
    ]
    carrier = packed(np.array([t.row + 1, t.col + 1, t.data]))
    return schema.Random(groupings, packed(effects.modes.T), carrier, packed(effects.d.T))


def from_random(random: schema.Random, basis: int, rank: int) -> LevelPredictor:
    parts = []
    for each in random.groupings:
        schema.distinct_cells(each.levels, each.factors)
        require(len(each.cov_factor) == len(each.columns), "a covariance is not square")
        in_basis, factor = matrix_of(each.columns, basis).T, matrix_of(each.cov_factor, len(each.columns))
        parts.append(RandomPart(each.factors, Dictionary.of_cells(each.levels), in_basis, factor))
    starts, levels = [each.start for each in random.groupings], [len(part.levels) for part in parts]
    sizes = [len(part.factor) * len(part.levels) for part in parts]
    count, crossed = sum(sizes), len(random.crossed)
    fits = max(np.add(starts, sizes)) == count >= crossed and len(random.modes) == rank + 1 and len(random.carrier) == 3
    require(fits, "its random effects do not fit together")
    rows, columns, values = matrix_of(random.carrier, len(random.carrier[0]) // 8)
    t = sparse.csr_array((values, (rows.astype(int) - 1, columns.astype(int) - 1)), shape=(count, count))
    d, modes = matrix_of(random.crossed, crossed).T.copy(), matrix_of(random.modes, count).T.copy()
    return LevelPredictor(parts, RandomEffects(starts, levels, t, d, modes))
