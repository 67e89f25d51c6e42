"""Absorbed effects, many clusters and instruments, against fixest and pyfixest."""

import datasets
import numpy as np
import pyarrow as pa
from workloads import FIT, Workload, fixest, python, r


def _careers(workers, firms, reach=None, years=10):
    """Each year a tenth of the workers move: to any firm, or at most `reach` firms along a ring."""
    random = np.random.default_rng(firms)
    steps = random.integers(-(reach or firms), (reach or firms) + 1, (workers, years))
    steps *= random.random((workers, years)) < 0.1
    firm = (random.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1)).ravel() % firms
    worker, year = np.divmod(np.arange(workers * years), years)
    effects = random.normal(size=workers)[worker] + random.normal(size=firms)[firm] + 0.1 * year
    x1, x2, z, error, noise = random.normal(size=(5, workers * years))
    columns = {"x1": x1 + effects, "x2": x2 - effects, "x3": z + 0.5 * error + noise + effects, "z": z}
    columns["y"] = effects + columns["x1"] + 0.5 * columns["x2"] - columns["x3"] + error
    labels = {"worker": worker + 1, "firm": firm + 1, "year": year + 2010}
    return pa.table(labels | {name: values.round(6) for name, values in columns.items()})


datasets.MAKERS |= {
    "careers.csv": lambda path, _: datasets.write(path, [_careers(200_000, 20_000)]),
    "ring.csv": lambda path, _: datasets.write(path, [_careers(200_000, 20_000, reach=20)]),
    "text-clusters.csv": datasets.plain(1_000_000, 6, factors={"c": 80_000}),
}

_ABSORB = "--absorb worker firm year"
_FORMULA = "y ~ x1 + x2 + x3 | worker + firm + year"
_PYFIXEST = python(
    "import sys, pandas as pd, pyfixest as pf; d = pd.read_csv(sys.argv[1], engine='pyarrow'); "
    f"m = pf.feols('{_FORMULA}', d, vcov='iid', demeaner=pf.LsmrDemeaner()); print(m.coef().x3, m.se().x3)"
)
_INSTRUMENTED = "feols(y ~ x1 + x2 | worker + firm + year | x3 ~ z, d, vcov = 'iid', nthreads = 0, fixef.tol = 1e-8)"

ALL = [
    Workload("absorb 200,000 workers, 20,000 firms", "careers.csv", f"{FIT} -x x1 x2 x3 {_ABSORB}", fixest(_FORMULA)),
    Workload(
        "absorb, moving along a ring",
        "ring.csv",
        f"{FIT} -x x1 x2 x3 {_ABSORB}",
        # At the same tolerance fixest takes minutes here.
        {"pyfixest, LSMR": _PYFIXEST},
    ),
    Workload(
        "absorb, clustered", "careers.csv", f"{FIT} -x x1 x2 x3 {_ABSORB} --cluster worker", fixest(_FORMULA, "~worker")
    ),
    Workload(
        "absorb, instrumented",
        "careers.csv",
        f"{FIT} -x x1 x2 {_ABSORB} --iv 'x3 ~ z'",
        {"fread + fixest": r(f"library(fixest); coeftable({_INSTRUMENTED})['fit_x3', 1:2]")},
    ),
    Workload(
        "80,000 clusters with text labels, 1M x 6",
        "text-clusters.csv",
        f"{FIT} --cluster c",
        fixest("y ~ x1 + x2 + x3 + x4 + x5 + x6", "~c"),
    ),
]
