"""How a saved model's columns were read and derived, so that new rows are treated alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import field
from msgspec.structs import replace

from lmcli.data.blocks import Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.dataset import Dataset
from lmcli.data.date_columns import date_format_of
from lmcli.design.inputs.derivation import Derivation
from lmcli.design.inputs.needs import ColumnTypes, plan_reading
from lmcli.design.recipe import Recipe
from lmcli.design.study import Study
from lmcli.design.time.lags import Lags, find_lags
from lmcli.design.time.spec import ClockSpec, clock_columns
from lmcli.formula.syntax import SERIES, Node, calls_in, columns_in
from lmcli.frozen import Frozen


class Replay(Frozen):
    # Factors of expressions, by name.
    computed: Mapping[str, Node] = field(default_factory=dict)
    # The columns whose labels conditions compare.
    compared: tuple[str, ...] = ()
    # The format of each column of dates.
    dates: Mapping[str, str] = field(default_factory=dict)
    # Only where there are lags.
    clock: ClockSpec | None = None

    @staticmethod
    def of(study: Study, recipes: Sequence[Recipe]) -> Replay:
        derivation, factors = study.frames.derivation, {name for recipe in recipes for name in recipe.factors}
        computed = {name: node for name, node in derivation.factors.items() if name in factors}
        nodes = [*computed.values(), *(node for recipe in recipes for node in recipe.variables)]
        clock = None
        if isinstance(lags := derivation.lagged, Lags) and calls_in(SERIES, *nodes):
            clock = replace(study.frames.clock, step=lags.clock.spec.step)
        return Replay(computed, tuple(sorted(columns_in(*derivation.comparisons))), study.frames.reading.dates, clock)

    @property
    def clock_factors(self) -> list[str]:
        return clock_columns(self.clock)[1] if self.clock else []

    def plan(self, data: Dataset, expressions: list[Node], kinds: Mapping[str, Kind]) -> tuple[Reading, Derivation]:
        """Lags take a pass over the new rows. Their dates may be spelled in another usual way."""

        @cache
        def date_format(name: str) -> str | None:
            return date_format_of(data, name, self.dates[name]) if name in self.dates else None

        types, nodes = (
            ColumnTypes(data.source.spelling, date_format, self.compared.__contains__),
            self.computed.values(),
        )
        lags = find_lags(data, [*expressions, *nodes], self.clock, types, kinds.__getitem__) if self.clock else None
        reading, derivation = plan_reading(types, expressions, kinds, self.computed, lags)
        return replace(reading, checks_guesses=False), derivation
