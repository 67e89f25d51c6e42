"""How often diagnose cries wolf, finds a planted fault, and names it as the cause.

usage: python benchmarks/calibration.py [RUNS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lmcli.analysis.diagnose.diagnosis import diagnose
from lmcli.data.source import Source
from lmcli.design.study import Study
from lmcli.formula.spec import ModelSpec, ModelText, Roles

FAULTS = {
    "lognormal errors": "normality",
    "spread that grows with a": "variance",
    "a missed square": "linearity",
    "a row 8σ out": "outliers",
    "a far row that pulls the line": "influence",
}
SLIGHT = (
    "t(30) errors",
    "spread that grows 5% a standard deviation",
    "a square worth 0.5%",
    "one row 8σ out",
    "neighbours at 0.03",
)


def sample(random, n, fault=None):
    """Columns of y = 1 + 2a - b + e, with one fault or none."""
    a, b, e = random.normal(size=n), random.uniform(0, 4, n), random.normal(size=n)
    match fault:
        case "skewed covariate":
            a = np.exp(a)
        case "lognormal errors":
            e = np.exp(e)
        case "spread that grows with a":
            e *= np.exp(0.5 * a)
        case "a missed square":
            e += 0.5 * a**2
        case "a row 8σ out" | "one row 8σ out":
            e[0] = 8
        case "a far row that pulls the line":
            a[0], e[0] = 8, -10
        case "t(30) errors":
            e = random.standard_t(30, n)
        case "spread that grows 5% a standard deviation":
            e *= np.exp(0.05 * a)
        case "a square worth 0.5%":
            e += 0.05 * a**2
        case "neighbours at 0.03":
            e[1:] += 0.03 * e[:-1]
    return {"y": 1 + 2 * a - b + e, "a": a, "b": b}


def diagnoses(runs, n, fault=None):
    """Many runs go in one file, each as a group of --by."""
    random, together = np.random.default_rng(n), max(1_000_000 // n, 1)
    spec = ModelSpec((ModelText("y ~ a + b"),), roles=Roles(by=("run",)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.parquet"
        for start in range(0, runs, together):
            tables = (
                sample(random, n, fault) | {"run": np.full(n, run)} for run in range(start, min(start + together, runs))
            )
            parquet.write_table(pa.concat_tables(map(pa.table, tables)), path)
            with Study.of(Source((str(path),)), spec) as study:
                yield from diagnose(study, top=5, ordered=True).done.values()


def false_alarms(runs, n, design=None):
    return np.mean([bool(each.failed) for each in diagnoses(runs, n, design)])


def detections(runs, fault):
    """The shares of runs in which the fault's own check fails, and in which it is named as the cause."""
    return np.mean(
        [(FAULTS[fault] in each.failed, each.cause == FAULTS[fault]) for each in diagnoses(runs, 200, fault)], axis=0
    )


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Sound data | Some check fails |\n|---|--:|")
    for n, design in ((30, None), (30, "skewed covariate"), (300, None), (300, "skewed covariate"), (30_000, None)):
        print(f"| n = {n:,}{f', {design}' if design else ''} | {false_alarms(runs, n, design):.1%} |")
    print("\n| Fault, n = 200 | Its check fails | Named as the cause |\n|---|--:|--:|")
    for fault in FAULTS:
        print("| {} | {:.1%} | {:.1%} |".format(fault, *detections(runs, fault)))
    print("\n| Slight departure, n = 1,000,000 | Runs of 5 in which some check fails |\n|---|--:|")
    for departure in SLIGHT:
        print(f"| {departure} | {5 * false_alarms(5, 1_000_000, departure):.0f} |")


if __name__ == "__main__":
    main()
