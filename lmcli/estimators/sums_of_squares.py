"""The split of the response's variation that least squares allows, and the shares that follow from it."""

import math

from lmcli.frozen import Frozen


class SumsOfSquares(Frozen):
    explained: float
    residual: float
    df_model: int
    df_residual: int
    # A sum of squares up to this could come from the rounding of the input alone.
    rounding: float
    # Whether the response does not vary.
    is_constant: bool

    @property
    def total(self) -> float:
        return self.explained + self.residual

    @property
    def r_squared(self) -> float:
        return self.eta_squared(self.explained)

    @property
    def adj_r_squared(self) -> float:
        total_df = self.df_model + self.df_residual
        if self.is_constant or self.df_residual <= 0:
            return math.nan
        return 1 - self.residual / self.df_residual * total_df / self.total

    def eta_squared(self, squares: float) -> float:
        return math.nan if self.is_constant else squares / self.total

    def partial_eta_squared(self, squares: float) -> float:
        whole = squares + self.residual
        return squares / whole if whole > self.rounding else math.nan
