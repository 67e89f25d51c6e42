import numpy as np
import pytest
from helpers import close

from lmcli.core.shapiro_wilk import shapiro_wilk


@pytest.mark.parametrize(
    ("n", "w", "p_value"),
    [
        (3, 0.994215518357, 0.854603756237),
        (4, 0.999038223283, 0.997225713637),
        (5, 0.960048745129, 0.808322672049),
        (6, 0.916152490939, 0.478090592654),
        (11, 0.95899122357, 0.759042703133),
        (12, 0.972425361365, 0.934475949903),
        (50, 0.948230413876, 0.0288705753417),
        (5000, 0.946911982131, 3.75494097482e-39),
    ],
)
def test_each_of_roystons_ranges_matches_r(n, w, p_value):
    # R 4.5.3: shapiro.test(((1:n * 0.6180339887) %% 1)^1.2 + (1:n == 2) / 2)
    i = np.arange(1, n + 1)
    assert list(shapiro_wilk((i * 0.6180339887 % 1) ** 1.2 + (i == 2) / 2)) == close([w, p_value], 8)
