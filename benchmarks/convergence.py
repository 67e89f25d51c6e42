"""Small, awkward mixed models: whether lmcli reaches as low a REML criterion as lme4, and fits all that it fits.

usage: python benchmarks/convergence.py [RUNS OF EACH FORMULA]        Needs lmcli, and Rscript with lme4.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa

FORMULAS = (
    "y ~ x + (1 | g)",
    "y ~ x + (x | g)",
    "y ~ x + (x || g)",
    "y ~ x + (0 + x | g)",
    "y ~ x + v + (x + v | g)",
    "y ~ f + (f | g)",
    "y ~ x + (1 | g/h)",
    "y ~ x + (1 | g) + (1 | h)",
    "y ~ x + (x | g) + (1 | h)",
    "y ~ x + (1 | g) + (1 | h) + (1 | g:h)",
)
_WORSE = 1e-4
_LME4 = """
suppressMessages(library(lme4)); given <- commandArgs(TRUE)
d <- read.csv(given[1], colClasses = c(g = "factor", h = "factor"))
for (rows in split(d, d$run)) cat(tryCatch(
  sprintf("%.10f\n", REMLcrit(lmer(given[2], droplevels(rows), control = lmerControl(calc.derivs = FALSE)))),
  error = function(e) "nan\n"))
"""


def design(random, run):
    """Few groups of unequal sizes, variances that may be tiny or large, and a slope that may be far from zero."""
    groups = int(random.integers(3, 13))
    g = np.repeat(np.arange(groups), 2 + random.geometric(random.uniform(0.08, 0.3), groups))
    h, f = random.integers(random.integers(2, 6), size=len(g)), random.integers(3, size=len(g))
    u, v = random.normal(size=(2, len(g)))
    u = u + random.choice([0, 2]) * random.normal(size=groups)[g]

    def effects(codes):
        return random.choice([0, 0.01, 0.3, 1, 3, 30]) * random.normal(size=codes.max() + 1)[codes]

    y = u + effects(g) + effects(g) * u + (effects(h) + effects(5 * g + h) + effects(3 * g + f)) / 5
    x = (u + random.choice([0, 5, 100, 2000])) * 10.0 ** random.integers(-2, 3)
    columns = {"y": y + random.normal(size=len(g)), "x": x, "v": v, "f": np.array(list("abc"))[f], "g": g, "h": h}
    return pa.table(columns | {"run": np.full(len(g), run)})


def write(path, number, runs):
    random = np.random.default_rng(number)
    datasets.write(path, (design(random, run) for run in range(runs)))


def lme4(path, formula):
    done = subprocess.run(["Rscript", "-e", _LME4.strip(), path, formula], capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), dtype=float)


def lmcli(path, formula):
    command = ["lmcli", "fit", path, "-f", formula, "--by", "run", "--format", "json"]
    results = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
    return np.array([np.nan if "error" in each else -2 * each["summary"]["log_likelihood"] for each in results])


def main():
    runs, faults = int(sys.argv[1]) if sys.argv[1:] else 50, 0
    print("| Model | Only lme4 fits | Only lmcli fits | lme4 is better | lmcli is better |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for number, formula in enumerate(FORMULAS):
            write(path := Path(folder) / "designs.csv", number, runs)
            ours, theirs = lmcli(path, formula), lme4(path, formula)
            only = np.isnan(ours) > np.isnan(theirs), np.isnan(ours) < np.isnan(theirs)
            counts = [each.sum() for each in (*only, ours > theirs + _WORSE, theirs > ours + _WORSE)]
            print("| `{}` | {} | {} | {} | {} |".format(formula.replace("|", r"\|"), *counts), flush=True)
            faults += counts[0] + counts[2]
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
