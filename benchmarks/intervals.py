"""How often the 95% intervals of mixed models and generalized least squares hold the truth.

usage: python benchmarks/intervals.py [RUNS]        Needs lmcli on PATH.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa

_CLOCK = ("--time", "t", "--unit", "g")
# Each design's options, its groups, the SDs of their intercepts and slopes, and the correlation of neighbours.
DESIGNS = {
    "6 groups": (("--random", "g"), 6, 1, 0, 0),
    "6 groups, small variance": (("--random", "g"), 6, 0.2, 0, 0),
    "30 groups": (("--random", "g"), 30, 1, 0, 0),
    "12 groups, with slopes": (("(t | g)",), 12, 1, 0.4, 0),
    "12 series, AR(1)": (("--correlation", "ar1", *_CLOCK), 12, 0, 0, 0.6),
    "24 series, unstructured": (("--correlation", "unstructured", *_CLOCK), 24, 0, 0, 0.6),
}


def sample(random, run, groups, intercepts, slopes, rho):
    """y = 1 + arm + t/2, at up to five times. The arm is the group's, and a fifth of the later rows are missing."""
    e = random.normal(size=(groups, 5))
    for at in range(1, 5):
        e[:, at] = rho * e[:, at - 1] + (1 - rho**2) ** 0.5 * e[:, at]
    g, t = np.indices(e.shape)
    a, b = random.normal(size=(2, groups, 1))
    columns = {"y": 1 + g % 2 + t / 2 + intercepts * a + slopes * b * t + e, "arm": g % 2, "t": t, "g": g}
    kept = (t < 2) | (random.random(e.shape) > 0.2)
    return pa.table({name: values[kept] for name, values in columns.items()} | {"run": np.full(kept.sum(), run)})


def coverages(path, runs, options, groups, intercepts, slopes, rho):
    random = np.random.default_rng(groups)
    datasets.write(path, (sample(random, run, groups, intercepts, slopes, rho) for run in range(runs)))
    command = ["lmcli", "fit", path, "--by", "run", "--format", "json", "-y", "y", "-x", "arm", "t", *options]
    results = list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))
    fitted = [each for each in results if "error" not in each]
    truths = {
        "coefficients": {"arm": 1, "t": 0.5},
        "variance_components": {"(Intercept)": intercepts, "t": slopes},
        "error_parameters": {"rho": rho, "rho[0,1]": rho, "sd[4]": 1},
    }
    shares = {"fitted": len(fitted) / runs}
    for table, its in truths.items():
        rows = [(row.get("term") or row["parameter"], row) for each in fitted for row in each[table]]
        for name, truth in its.items():
            if held := [row["conf_low"] <= truth <= row["conf_high"] for key, row in rows if key == name]:
                shares[f"SD of {name}" if table == "variance_components" else name] = np.mean(held)
    return shares


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Design | Share of runs |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, design in DESIGNS.items():
            shares = coverages(Path(folder) / "runs.csv", runs, *design)
            print(f"| {name} | {', '.join(f'{key} {share:.1%}' for key, share in shares.items())} |", flush=True)


if __name__ == "__main__":
    main()
