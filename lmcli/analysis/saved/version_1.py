"""Model files of version 1, which held matrices as lists of numbers, brought up to date."""

import zlib
from typing import Annotated

import numpy as np
from msgspec import Meta, convert

from lmcli.analysis.saved.schema import Described, File, Header, Model, Size, packed

Matrix = list[list[float]]


class _Model(Described):
    root: Matrix
    reach: Size
    covariance: Matrix | None
    blind: Matrix
    constraints: Matrix


class _File(Header):
    models: Annotated[list[_Model], Meta(min_length=1)]
    checksum: int


def migrated(content: object) -> File:
    old = convert(content, _File)
    if old.checksum != _checksum(old):
        raise ValueError("its numbers do not match its checksum")
    models = [
        Model(
            **{name: getattr(model, name) for name in Described.__struct_fields__},
            cov_factor=packed(np.array(model.root)),
            max_leverage=model.reach,
            meat=None if model.covariance is None else packed(np.array(model.covariance)),
            unit_leverage_directions=packed(np.array(model.blind)),
            constraints=packed(np.array(model.constraints)),
        )
        for model in old.models
    ]
    header = {name: getattr(old, name) for name in Header.__struct_fields__}
    return File(**header, models=models, durations_in_ticks=True)


def _checksum(file: _File) -> int:
    """CRC-32 of the numbers, as little-endian doubles with no negative zero."""
    total = 0
    for model in file.models:
        vectors = model.centres, model.fitted
        matrices = model.root, model.covariance or [], model.blind, model.constraints
        for numbers in (*vectors, *matrices, model.tolerances, [model.variance or 0, model.df, model.reach]):
            total = zlib.crc32((np.array(numbers, dtype=float) + 0.0).astype("<f8").tobytes(), total)
    return total
