"""How often diagnose cries wolf, finds a planted fault, and names its cause and its repair.

usage: python benchmarks/calibration.py [RUNS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from lmcli.analysis.diagnose.diagnosing import diagnose
from lmcli.analysis.diagnose.repair.advice import Advice
from lmcli.data.source import Source
from lmcli.design.study import Study
from lmcli.formula.spec import ModelSpec, ModelText, Roles

# The checks that may be named as its cause, and the kind of its repair.
FAULTS = {
    "lognormal errors": (["normality"], None),
    "spread that grows with a": (["variance"], "variance"),
    "spread that differs by level": (["variance"], "variance"),
    "a missed square": (["linearity"], "curve"),
    "a missed interaction": (["linearity"], "interaction"),
    "a response that needs its log": (["linearity", "variance", "normality"], "transform"),
    "a covariate that needs its log": (["linearity"], "transform"),
    "a row 8σ out": (["outliers"], "rows"),
    "a far row that pulls the line": (["influence"], "rows"),
    "four far rows that hide each other": (["influence"], "rows"),
    "-999 for a missing response": (["outliers"], "missing_code"),
    "subjects that differ": (["grouping"], "grouping"),
    "AR(1) errors": (["autocorrelation"], "autocorrelation"),
}
SLIGHT = (
    "t(30) errors",
    "spread that grows 5% a standard deviation",
    "a square worth 0.5%",
    "one row 8σ out",
    "neighbours at 0.03",
)


def sample(random, n, fault=None):
    """Columns of y = 1 + 2a - b + e, with one fault or none. g has no effect, and each subject has five rows."""
    a, b, e = random.normal(size=n), random.uniform(0, 4, n), random.normal(size=n)
    g, subject = random.integers(3, size=n), random.permutation(n) // 5
    match fault:
        case "skewed covariate":
            a = np.exp(a)
        case "lognormal errors":
            e = np.exp(e)
        case "spread that grows with a":
            e *= np.exp(0.5 * a)
        case "spread that differs by level":
            e *= np.array([1, 1.5, 3])[g]
        case "a missed square":
            e += 0.5 * a**2
        case "a missed interaction":
            e += 0.5 * a * b
        case "a row 8σ out" | "one row 8σ out":
            e[0] = 8
        case "a far row that pulls the line":
            a[0], e[0] = 8, -10
        case "four far rows that hide each other":
            a[::50], e[::50] = 8 + a[::50] / 4, e[::50] - 10
        case "subjects that differ":
            e += random.normal(size=n)[subject]
        case "AR(1) errors":
            e = np.convolve(e, 0.5 ** np.arange(40))[:n]
        case "t(30) errors":
            e = random.standard_t(30, n)
        case "spread that grows 5% a standard deviation":
            e *= np.exp(0.05 * a)
        case "a square worth 0.5%":
            e += 0.05 * a**2
        case "neighbours at 0.03":
            e[1:] += 0.03 * e[:-1]
    y = 1 + 2 * a - b + e
    match fault:
        case "a response that needs its log":
            y = np.exp(y / 3)
        case "a covariate that needs its log":
            a = np.exp(a)
        case "-999 for a missing response":
            y[::70] = -999
    return {"y": y, "a": a, "b": b, "g": np.array(list("pqr"))[g], "subject": subject}


def advices(runs, n, fault=None):
    """Many runs go in one file, each as a group of --by."""
    random, together = np.random.default_rng(n), max(1_000_000 // n, 1)
    spec = ModelSpec((ModelText("y ~ a + b + g"),), roles=Roles(by=("run",), id="subject"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.parquet"
        for start in range(0, runs, together):
            tables = (
                sample(random, n, fault) | {"run": np.full(n, run)} for run in range(start, min(start + together, runs))
            )
            parquet.write_table(pa.concat_tables(map(pa.table, tables)), path)
            with Study.of(Source((str(path),)), spec) as study:
                yield from map(Advice, diagnose(study, top=5, ordered=True).done.values())


def false_alarms(runs, n, design=None):
    """The shares of runs in which some check fails, in which one fails or warns, and in which a repair is advised."""
    found = [(each.diagnosis.failed, each.is_needed, each.repair) for each in advices(runs, n, design)]
    return np.mean([list(map(bool, each)) for each in found], axis=0)


def detections(runs, fault):
    """The shares of runs in which some check fails, in which the cause is right, and in which the repair is."""
    causes, kind = FAULTS[fault]
    found = [
        (bool(each.diagnosis.failed), each.cause in causes, (each.repair and each.repair.kind) == kind)
        for each in advices(runs, 200, fault)
    ]
    return np.mean(found, axis=0)


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Sound data | Some check fails | Fails or warns | Gets a repair |\n|---|--:|--:|--:|")
    for n, design in ((30, None), (30, "skewed covariate"), (300, None), (300, "skewed covariate"), (30_000, None)):
        shares = false_alarms(4 * runs if n < 1000 else runs // 5, n, design)
        print("| n = {:,}{} | {:.1%} | {:.1%} | {:.1%} |".format(n, f", {design}" if design else "", *shares))
    print("\n| Fault, n = 200 | Some check fails | Right cause | Right repair |\n|---|--:|--:|--:|")
    for fault in FAULTS:
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(fault, *detections(runs, fault)))
    print("\n| Slight departure, n = 1,000,000 | Runs of 5 in which some check fails |\n|---|--:|")
    for departure in SLIGHT:
        print(f"| {departure} | {5 * false_alarms(5, 1_000_000, departure)[0]:.0f} |")


if __name__ == "__main__":
    main()
