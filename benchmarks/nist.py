"""Correct digits on NIST's linear reference sets, as a Markdown table.

usage: python benchmarks/nist.py [--data FOLDER] [--python PEERS]

FOLDER holds NIST's .dat files, by default those of Debian's gretl-data. R is measured if Rscript is on PATH,
and statsmodels if PEERS is a Python that has it.
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{number}" for number in range(1, 6))]
CERTIFIED_DIGITS = 15

# Each tool takes a formula, reads CSV, and writes a header and then `term,estimate,std_error`.
R = """
m <- lm(as.formula(commandArgs(TRUE)), read.csv("stdin"))
writeLines(c("term,estimate,std_error", sprintf("%s,%.17g,%.17g", names(coef(m)), coef(m), sqrt(diag(vcov(m))))))
"""
STATSMODELS = """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[1].replace("^", "**"), pandas.read_csv(sys.stdin).astype(float)).fit()
pandas.DataFrame({"estimate": fit.params, "std_error": fit.bse}).to_csv(sys.stdout)
"""


@dataclass(frozen=True)
class Problem:
    formula: str
    csv: str
    # Each coefficient's estimate and then its standard error.
    certified: list[Fraction]


def read(path):
    text = path.read_text()
    header, *rows = (line.split() for line in text.rpartition("Data:")[2].splitlines() if line.strip())
    parameters = re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", text, re.MULTILINE)
    powers = [int(number) for number, _, _ in parameters]
    terms = header[1:] + [f"I(x^{power})" for power in powers if power > 1 and header[1:] == ["x"]]
    return Problem(
        f"y ~ {int(0 in powers)} + {' + '.join(terms)}",
        "".join(",".join(row) + "\n" for row in (header, *rows)),
        [Fraction(value) for _, *values in parameters for value in values],
    )


def digits(found, certified):
    """A coefficient that the tool drops has none."""
    if found in ("", "NA"):
        return 0
    error = abs(Fraction(float(found)) - certified) / (abs(certified) or 1)
    return min(max(0, -math.log10(error)), CERTIFIED_DIGITS) if error else CERTIFIED_DIGITS


def worst_digits(command, problem):
    done = subprocess.run([*command, problem.formula], input=problem.csv, stdout=subprocess.PIPE, text=True, check=True)
    found = [cell for line in done.stdout.splitlines()[1:] for cell in line.split(",")[1:3]]
    return min(digits(*pair) for pair in zip(found, problem.certified, strict=True))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/gretl/data/nist"))
    parser.add_argument("--python")
    arguments = parser.parse_args()
    paths = [arguments.data / f"{name}.dat" for name in SETS]
    if absent := [path for path in paths if not path.exists()]:
        sys.exit(f"{absent[0]} is missing. Install Debian's gretl-data, or give NIST's files with --data")
    tools = {"lmcli": [sys.executable, "-m", "lmcli", "fit", "--format", "csv", "-f"]}
    if shutil.which("Rscript"):
        tools["R `lm`"] = ["Rscript", "-e", R.strip()]
    if arguments.python:
        tools["statsmodels"] = [arguments.python, "-c", STATSMODELS]
    print(f"| Set | {' | '.join(tools)} |\n|---|{'--:|' * len(tools)}")
    for path in paths:
        cells = (f"{worst_digits(command, read(path)):.1f}" for command in tools.values())
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
