"""Natural cubic splines, in the basis of R's `splines::ns`.

Of the cubic B-splines on k knots, the first is left out, and the others are turned by the Q of a QR factorization into
k - 1 columns whose second derivatives vanish at both ends. Beyond the ends they go on as straight lines.

They are held as polynomials, (k + 1 pieces, k - 1 columns, 4 powers), in the distance from the knot at which each piece
starts, over the knots' range. The first piece is the line to the left of all knots, and the last that to the right.
"""

import numpy as np

from lmcli.core.types import Floats, Ints


def quantile_knots(values: Floats, df: int) -> Floats:
    """The least value, df - 1 quantiles, and the greatest. As in R, quantiles tied with an end are moved inside."""
    knots = np.quantile(values, np.linspace(0, 1, df + 1), overwrite_input=True)
    low, high, inner = knots[0], knots[-1], knots[1:-1]
    inner[inner == low] += (inner[inner > low].min(initial=high) - low) / 8
    inner[inner == high] -= (high - inner[inner < high].max(initial=low)) / 8
    return np.sort(knots)


def natural_pieces(knots: Floats) -> Floats:
    scaled = (knots - knots[0]) / (knots[-1] - knots[0] or 1)
    cubics = _b_splines(scaled)[:, 1:]
    width = scaled[-1] - scaled[-2]
    # The value, the slope and half the second derivative at each end.
    left = cubics[0, :, :3]
    right = cubics[-1] @ np.array(
        [[1, 0, 0], [width, 1, 0], [width**2, 2 * width, 1], [width**3, 3 * width**2, 3 * width]]
    )
    # Only the last three bend at the right end. Rounding in place of the others' zeros would pick the signs of Q.
    right[:-3, 2] = 0
    lines = [np.pad(end[None, :, :2], ((0, 0), (0, 0), (0, 2))) for end in (left, right)]
    natural = np.linalg.qr(np.c_[left[:, 2], right[:, 2]], mode="complete")[0][:, 2:]
    return natural.T @ np.concatenate([lines[0], cubics, lines[1]])


def spline_values(x: Floats, knots: Floats, pieces: Floats, group: Ints | int) -> Floats:
    """(columns, rows). `knots` and `pieces` are stacked by group, and each row is of one group."""
    count = knots.shape[1]
    piece = sum((x >= knot[group] for knot in knots.T), np.zeros(np.shape(x), dtype=np.intp))
    ranges = knots[:, -1] - knots[:, 0]
    distance = (x - knots.take(group * count + np.maximum(piece - 1, 0))) / np.where(ranges > 0, ranges, 1)[group]
    powers = pieces.reshape(-1, *pieces.shape[2:]).T
    piece += group * (count + 1)
    values = powers[3].take(piece, axis=1)
    for coefficients in powers[2::-1]:
        values *= distance
        values += coefficients.take(piece, axis=1)
    return values


def _b_splines(knots: Floats) -> Floats:
    """(intervals, splines, 4), by the recurrence of Cox and de Boor."""
    padded, intervals = np.pad(knots, 3, mode="edge"), len(knots) - 1
    splines = np.zeros((intervals, len(padded) - 1, 4))
    splines[np.arange(intervals), np.arange(intervals) + 3, 0] = 1
    for degree in (1, 2, 3):
        starts, spans = padded[:-degree], padded[degree:] - padded[:-degree]
        times_x = np.roll(splines, 1, axis=2) + splines * (knots[:-1, None] - starts)[..., None]
        rising = times_x / np.where(spans > 0, spans, np.inf)[:, None]
        splines = rising[:, :-1] + splines[:, 1:] * (spans[1:] > 0)[:, None] - rising[:, 1:]
    return splines
