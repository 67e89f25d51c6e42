"""What a model file says of its fits, in the tables that `fit` gave. `table` reads these, and no matrix."""

from typing import Any

import msgspec
from msgspec import Struct

from lmcli.analysis.coefficient import Coefficient
from lmcli.analysis.saved.conversion import Description
from lmcli.analysis.saved.file import reading
from lmcli.core.outcomes import group_name
from lmcli.frozen import Frozen


class Summary(Struct):
    formula: str
    n: int
    errors: str
    method: str
    centred: bool | None = True
    n_clusters: int | None = None
    r_squared: float | None = None
    adj_r_squared: float | None = None
    r_squared_within: float | None = None
    r_squared_marginal: float | None = None
    r_squared_conditional: float | None = None
    sigma: float | None = None


class VarianceComponent(Struct):
    grouping: str
    term: str | None
    sd: float | None
    n_levels: int | None = None


class ErrorParameter(Struct):
    parameter: str
    estimate: float | None


class Absorbed(Struct):
    term: str


class FirstStage(Struct):
    term: str
    f: float | None


class Tables(Struct):
    summary: Summary
    coefficients: list[Coefficient]
    variance_components: list[VarianceComponent] = []
    error_parameters: list[ErrorParameter] = []
    absorbed: list[Absorbed] = []
    first_stage: list[FirstStage] = []


class DescribedModel(Frozen):
    path: str
    group: dict[str, str]
    response: str
    weights: str | None
    # The keys that a table of models uses, checked; and every key, as saved.
    tables: Tables
    records: dict[str, Any]

    @property
    def group_name(self) -> str:
        return group_name(list(self.group), tuple(self.group.values()))


def described_models(path: str) -> list[DescribedModel]:
    """One for each group."""
    with reading(path) as file:
        described = []
        for model in file.models:
            records = {name: getattr(model, name, []) for name in Description._fields}
            group, tables = dict(zip(file.by, model.group)), msgspec.convert(records, Tables)
            described.append(DescribedModel(path, group, file.response, file.weights, tables, records))
        return described
