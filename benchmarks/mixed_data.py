"""Seeded data for the mixed models' benchmarks. Groups differ in size, and rows come in no order but the series'."""

import subprocess

import numpy as np
import pyarrow as pa


def _covariates(random, rows, count):
    x = random.normal(size=(count, rows)).round(6)
    return {f"x{at + 1}": column for at, column in enumerate(x)}, random.uniform(0.2, 1, count) @ x


def _table(y, columns):
    return [pa.table({"y": y.round(6)} | columns)]


def slopes(rows=1_000_000, groups=100_000):
    random = np.random.default_rng(1)
    x, y = _covariates(random, rows, 5)
    codes, t = random.integers(groups, size=rows), random.uniform(0, 10, rows).round(3)
    a, b = random.normal(size=(2, groups))[:, codes]
    return _table(y + 2 * a + (0.5 + 0.1 * a + 0.3 * b) * t + random.normal(size=rows), x | {"t": t, "id": codes})


def nested(rows=1_000_000, rooms=40_000, schools=2_000):
    random = np.random.default_rng(2)
    x, y = _covariates(random, rows, 5)
    room = random.integers(rooms, size=rows)
    y += random.normal(size=schools)[room % schools] + 0.5 * random.normal(size=rooms)[room]
    return _table(y + random.normal(size=rows), x | {"school": room % schools, "room": room // schools})


def crossed(rows=500_000, users=20_000, items=1_000):
    random = np.random.default_rng(3)
    x, y = _covariates(random, rows, 3)
    user, item = random.integers(users, size=rows), random.integers(items, size=rows)
    y += random.normal(size=users)[user] + 0.5 * random.normal(size=items)[item]
    return _table(y + random.normal(size=rows), x | {"user": user, "item": item})


def series(units=50_000, length=20):
    random = np.random.default_rng(4)
    x, y = _covariates(random, units * length, 5)
    e = random.normal(size=(units, length))
    for at in range(1, length):
        e[:, at] = 0.6 * e[:, at - 1] + 0.8 * e[:, at]
    unit, t = np.indices(e.shape).reshape(2, -1)
    return _table(y + e.ravel(), x | {"id": unit, "t": t})


def ratings(path, folder):
    """lme4's InstEval."""
    script = "write.csv(lme4::InstEval, commandArgs(TRUE)[1], row.names = FALSE, quote = FALSE)"
    subprocess.run(["Rscript", "-e", script, path], check=True)
