"""Some formulas, their data and its cross-products; and the further passes that can be made over the same rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Generic

import numpy as np
from msgspec import field
from msgspec.structs import replace

from lmcli import limits
from lmcli.core.outcomes import Outcomes
from lmcli.core.tails import loading_meanwhile
from lmcli.core.types import Cell, K, Keyed, M
from lmcli.data.blocks import Block
from lmcli.data.cells.levels import cell_order
from lmcli.data.dataset import Dataset
from lmcli.data.passes.jobs import BlockSize
from lmcli.data.passes.scratch import Scratch, Spool
from lmcli.data.source import Source
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.coding import Coding
from lmcli.design.cross_product_pass import CrossProductPass, Sums
from lmcli.design.cross_products import CrossProducts, CrossProductsByGroup, out_of_range
from lmcli.design.crossing import pairs_that_may_cross
from lmcli.design.design import Design
from lmcli.design.dropped import no_usable_rows
from lmcli.design.extras import Extras
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.inputs.binding import bind
from lmcli.design.inputs.level_orders import check_named, levels_in
from lmcli.design.inputs.needs import dates_as_days
from lmcli.design.inputs.plan import plan
from lmcli.design.inputs.where import Where, check_matched
from lmcli.design.recipe import Recipe, TermSchema
from lmcli.design.time.spec import ClockSpec
from lmcli.formula.spec import ModelSpec, Roles
from lmcli.formula.syntax import LEARNED, SERIES, calls_in, label
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.design.time.clock import Clock

_DESIGNS_KEPT = 64


class Study(Frozen):
    data: Dataset
    # With its columns spelled as the data knows them.
    spec: ModelSpec
    formulas: list[Formula]
    schema: TermSchema
    first_pass: CrossProductPass
    sums: CrossProductsByGroup
    _designs: dict[tuple[Formula, Basis, Coding], Design] = field(default_factory=dict)
    _clocks: dict[ClockSpec, Clock] = field(default_factory=dict)

    @staticmethod
    @contextmanager
    def of(source: Source, spec: ModelSpec, extras: Extras = Extras()) -> Iterator[Study]:
        """Opens the data and makes the first pass."""
        with Dataset(source, spec.hints) as data:
            formulas, roles = bind(spec, data)
            with loading_meanwhile():
                study = data.settled(partial(_first_pass, data, replace(spec, roles=roles), formulas, extras))
            if not study.sums.rows_used:
                raise no_usable_rows(study.sums.all_dropped)
            if formulas[0].absorbed:
                from lmcli.design.absorbed.study import absorb

                study = absorb(study)
            yield study

    @property
    def roles(self) -> Roles:
        return self.spec.roles

    @property
    def frames(self) -> FrameBuilder:
        """For later passes. The first has confirmed what each column holds."""
        frames = self.first_pass.frames
        return replace(frames, reading=replace(frames.reading, checks_guesses=False))

    @property
    def groups(self) -> Outcomes[None]:
        """Those of --by, in level order, each with nothing worked out yet."""
        groups = list(self.sums.groups)
        ordered = (groups[at] for at in cell_order(groups, self.roles.by, self.schema.recipe.orders))
        return Outcomes(self.roles.by, dict.fromkeys(ordered), tuple(self.sums.notices))

    @property
    def clock(self) -> Clock:
        """That of the lags; or else, in another pass, that of the rows that --where keeps."""
        from lmcli.design.time.clock import Clock
        from lmcli.design.time.lags import Lags, stamps_of

        frames = self.frames
        if isinstance(frames.derivation.lagged, Lags):
            return frames.derivation.lagged.clock
        if frames.clock not in self._clocks:
            stamps = self.rescan(partial(stamps_of, frames.clock, frames.derivation, Scratch()), 1)
            self._clocks[frames.clock] = Clock.of(frames.clock, Spool(stamps or []), self.data.files)
        return self._clocks[frames.clock]

    def design(self, formula: Formula, basis: Basis, coding: Coding = Coding.TREATMENT) -> Design:
        """Groups and folds that share a basis share their designs."""
        if (formula, basis, coding) not in self._designs:
            if len(self._designs) == _DESIGNS_KEPT:
                self._designs.clear()
            design = Design(formula, self.schema, basis, dict(self.roles.references), coding)
            self._designs[formula, basis, coding] = design
        return self._designs[formula, basis, coding]

    def plain_sums(self, group: Cell) -> CrossProducts:
        return self.sums[group]

    def precise_sums(self) -> Callable[[Cell], CrossProducts]:
        """Another pass: the cross-products in double-double, about each group's own means."""
        return self.summed(replace(self.first_pass, frames=self.frames, means=self.sums.means()), 4).__getitem__

    def summed(self, summing: CrossProductPass, copies: int = 1) -> CrossProductsByGroup:
        sums = self.rescan(summing, copies * summing.recipe.width) or Sums(summing)
        return CrossProductsByGroup(sums, summing, self.data.source.omitted)

    def revisit(self, work: Mapping[Cell, Callable[[ModelFrame], M]], copies: int = 2, width: int = 0) -> dict[Cell, M]:
        """Another pass: each group's work is done on its rows in every block, and the results merged.

        Blocks are sliced for work that makes so many copies of a row, or `width` values from it."""
        if not work:
            return {}
        task = partial(_for_each_group, self.frames, dict(work))
        return self.rescan(task, max(width, self.schema.recipe.width) * copies) or {}

    def rescan(self, work: Callable[[Block], M], width: int) -> M | None:
        """Over the first pass's own blocks, so that a cache of them changes no result."""
        size = _block_size(self.schema.recipe, self.first_pass.frames)
        return self.data.scan(self.frames.reading, partial(replace(size, width=width).in_slices, work), size)


class Together(Frozen, Generic[K, M]):
    """Several pieces of work that share one pass."""

    work: Mapping[K, Callable[[ModelFrame], M]]

    def __call__(self, frame: ModelFrame) -> Keyed[K, M]:
        return Keyed((key, each(frame)) for key, each in self.work.items())


def _first_pass(data: Dataset, spec: ModelSpec, formulas: list[Formula], extras: Extras) -> Study:
    schema, frames = plan(data, formulas, spec.roles)
    size = _block_size(schema.recipe, frames)
    frames = _with_earlier_passes(data, frames, size)
    centring, looks_collinear = _centring(data, formulas, schema, frames)
    first_pass = CrossProductPass(frames, schema.recipe, centring, None, extras, extras.totals(formulas, frames))
    keep = looks_collinear or _revisits(spec, formulas, schema, frames, extras)
    # One group's fault does not stop the others.
    may_cross = () if frames.by else pairs_that_may_cross(formulas)
    sums = data.scan(frames.reading, replace(first_pass, screens=True, may_cross=may_cross), size, keep) or Sums(
        first_pass
    )
    if isinstance(data.where, Where) and sums.left_out:
        check_matched(data, data.where.derivation.texts, sums.left_out.matched)
    check_matched(data, frames.derivation.texts, sums.matched)
    sums.notices |= sums.screening.check(data, frames.reading, frames.by)
    by_group = CrossProductsByGroup(sums, first_pass, data.source.omitted)
    if spec.roles.levels and sums.products:
        _check_levels(spec.roles, schema.recipe, sums, by_group.groups)
    study = Study(data, spec, formulas, schema, first_pass, by_group)
    found = replace(spec.roles, dates=dates_as_days(schema.recipe.variables, frames.reading))
    if spec.roles.time:
        from lmcli.design.time.lags import order_notices

        sums.notices |= order_notices(study.clock, frames.clock)
        found = replace(found, period=study.clock.spec.step and str(study.clock.spec.step))
    return replace(study, spec=replace(spec, roles=found))


def _revisits(
    spec: ModelSpec, formulas: list[Formula], schema: TermSchema, frames: FrameBuilder, extras: Extras
) -> bool:
    """Whether a later pass is sure to come."""
    makes_welch_test = extras.for_anova and schema.one_way_factor(formulas[0]) and not frames.weights
    has_groupings = any(formula.has_variances or formula.absorbed for formula in formulas)
    return bool(extras.revisits or spec.revisits or has_groupings or makes_welch_test or frames.clock.time)


def _with_earlier_passes(data: Dataset, frames: FrameBuilder, size: BlockSize) -> FrameBuilder:
    """Lags, and constants such as knots, must be known before anything is summed."""
    if calls_in(SERIES, *frames.derivation.inputs.values(), *frames.derivation.factors.values()):
        from lmcli.design.time.lags import with_lags

        frames = with_lags(data, frames, size)
    if calls_in(LEARNED, *frames.variables):
        from lmcli.design.inputs.learning import with_learned

        frames = with_learned(data, frames, size)
    return frames


def _check_levels(roles: Roles, recipe: Recipe, sums: Sums, groups: set[Cell]) -> None:
    present = levels_in(roles.by, groups)
    for grouping in recipe.groupings:
        present |= levels_in(grouping, (key[-len(grouping) :] for key in sums.products[grouping, grouping].keys))
    for name in filter(present.__contains__, dict(roles.levels)):
        check_named(name, recipe.orders[name], present[name])


def _block_size(recipe: Recipe, frames: FrameBuilder) -> BlockSize:
    return BlockSize(recipe.width, large_blocks=bool(frames.by))


def _centring(
    data: Dataset, formulas: Sequence[Formula], schema: TermSchema, frames: FrameBuilder
) -> tuple[Centring, bool]:
    """From the first rows, with whether they look collinear. It changes no result but in its rounding."""
    recipe = schema.recipe
    block = data.first_block(frames.reading, min(2 * len(recipe.monomials), 2000) + 100)
    values = frames.frame(block).values if block else np.zeros((len(recipe.variables), 0))
    largest = np.abs(values).max(axis=1, initial=0)
    if (tiny := (largest > 0) & (largest < 1 / limits.MAGNITUDE)).any():
        raise out_of_range(label(recipe.variables[tiny.argmax()]))
    responses = {formula.response for formula in formulas}
    # The pilot fit alters the last variable, which must be the response and nothing else.
    with_pilot = responses == {recipe.variables[-1]} and len(recipe.variables) > schema.covariates
    return Centring.from_sample(recipe, values, with_pilot and not frames.by and not formulas[0].absorbed)


def _for_each_group(
    frames: FrameBuilder, work: Mapping[Cell, Callable[[ModelFrame], M]], block: Block
) -> Keyed[Cell, M]:
    return Keyed((group, work[group](frame)) for group, frame in frames.frame(block).groups(frames.by) if group in work)
