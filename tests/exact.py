"""Least squares in rational arithmetic: slow, and right."""

from fractions import Fraction
from math import sqrt


def least_squares(columns, y, copies=1):
    """Estimates, standard errors and RSS, for the rows repeated `copies` times."""
    columns, y = [list(map(Fraction, each)) for each in columns], list(map(Fraction, y))
    size = len(columns)

    def dot(a, b):
        return copies * sum(left * right for left, right in zip(a, b))

    rows = [
        [*(dot(a, b) for b in columns), dot(a, y), *(Fraction(i == j) for j in range(size))]
        for i, a in enumerate(columns)
    ]
    for i in range(size):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for j in set(range(size)) - {i}:
            rows[j] = [value - rows[j][i] * pivot for value, pivot in zip(rows[j], rows[i])]
    estimates = [row[size] for row in rows]
    rss = dot(y, y) - sum(estimate * dot(each, y) for estimate, each in zip(estimates, columns))
    variance = rss / (copies * len(y) - size)
    return (list(map(float, estimates)), [sqrt(variance * rows[i][size + 1 + i]) for i in range(size)], float(rss))


def powers(x, degree):
    return [[Fraction(value) ** power for value in x] for power in range(degree + 1)]
