"""The deviance as a function of θ, which holds the errors' blocks and then the random terms'."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from lmcli.core.types import Floats
from lmcli.estimators.mixed.elimination import Elimination, LevelProducts
from lmcli.estimators.mixed.errors import ErrorStructure
from lmcli.estimators.mixed.newton import Point
from lmcli.estimators.mixed.parameters import Theta
from lmcli.estimators.mixed.profile import Profile
from lmcli.estimators.mixed.random_structure import RandomStructure
from lmcli.estimators.mixed.unstructured import Unstructured
from lmcli.estimators.mixed.variance_functions import ByLevel


class Deviance:
    def __init__(
        self,
        source: LevelProducts | ErrorStructure,
        random: RandomStructure,
        n: int,
        restricted: bool,
        on_call: Callable[[], None],
    ) -> None:
        """Independent errors of one variance need only the sums."""
        self.random, self._n, self._restricted, self._on_call = random, n, restricted, on_call
        self.errors = source if isinstance(source, ErrorStructure) else None
        self._error_start = self.errors.start if self.errors else ()
        self._last: tuple[tuple[bytes, ...], Elimination, float] | None
        self._last = ((), Elimination(source), 0.0) if isinstance(source, LevelProducts) else None

    def __call__(self, theta: Theta) -> Profile:
        self._on_call()
        of_errors, of_random = self.split(theta)
        elimination, log_det_r = self.whitened(of_errors)
        products, log_det_m = elimination(self.random.factors(of_random))
        log_det = log_det_r + log_det_m
        if not math.isfinite(log_det + products.trace()):
            raise np.linalg.LinAlgError
        return Profile.of(products, log_det, self._n, self._restricted, elimination.products.total.diagonal())

    @property
    def gradient(self) -> Callable[[Point], Floats] | None:
        """The two structures that can have hundreds of parameters have one, where they stand alone."""
        match self.errors.parts if self.errors and not self.random.blocks else []:
            case [ByLevel() | Unstructured() as part]:
                return lambda point: part.gradient(point.theta[0].value, point.profile.slope_factor)
        return None

    def split(self, theta: Theta) -> tuple[Theta, Theta]:
        return theta[: len(self._error_start)], theta[len(self._error_start) :]

    def whitened(self, of_errors: Theta) -> tuple[Elimination, float]:
        """The mixed model that is left once the errors are whitened, and log|R|."""
        key = tuple(block.value.tobytes() for block in of_errors)
        if self._last is None or self._last[0] != key:
            assert self.errors
            products, log_det = self.errors.products(of_errors)
            self._last = key, Elimination(products), log_det
        return self._last[1:]

    @property
    def starts(self) -> list[Theta]:
        products = self.whitened(self._error_start)[0].products
        return [self._error_start + start for start in self.random.starts(products, self._n)]
