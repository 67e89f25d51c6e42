"""Mixed models and generalized least squares, against lme4, nlme and the compiled libraries for Python."""

import datasets
import mixed_data
from workloads import JSON, SUM5, Workload, python, r, record

_MADE = {name: getattr(mixed_data, name) for name in ("slopes", "nested", "crossed", "series")}
datasets.MAKERS |= {
    f"{name}.csv": lambda path, _, make=make: datasets.write(path, make()) for name, make in _MADE.items()
}
datasets.MAKERS["ratings.csv"] = mixed_data.ratings

_READ = "import sys, numpy as np, pandas as pd; d = pd.read_csv(sys.argv[1], engine='pyarrow'); "


def _fit(formula, more=""):
    return f"lmcli fit {{data}} {JSON} -f '{formula}' {more}"


def _lme4(formula, term="x3"):
    fit = f"lme4::lmer({formula}, d, control = lme4::lmerControl(calc.derivs = FALSE))"
    return {"fread + lme4": r(f"coef(summary({fit}))['{term}', 1:2]")}


def _gpboost(columns, groupings):
    code = (
        f"{_READ}import os, gpboost; x = np.c_[np.ones(len(d)), d[[f'x{{at + 1}}' for at in range({columns})]]]; "
        f"m = gpboost.GPModel(group_data=np.c_[{groupings}], num_parallel_threads=os.cpu_count()); "
        "m.fit(y=d.y.to_numpy(), X=x); "
        "print(*np.asarray(m.get_coef(std_err=True))[:, 3])"
    )
    return {"GPBoost": python(code)}


def _mixedlm():
    code = (
        f"{_READ}import mixedlm_rs; m = mixedlm_rs.mixedlm('y ~ {SUM5} + t', d, groups=d['id'], re_formula='~t'); "
        "m = m.fit(); print(m.params[3], m.bse[3])"
    )
    return {"mixedlm-rs": python(code)}


_SLOPES, _NESTED = f"y ~ {SUM5} + t + (t | id)", f"y ~ {SUM5} + (1 | school/room)"
_CROSSED, _RATINGS = "y ~ x1 + x2 + x3 + (1 | user) + (1 | item)", "y ~ service + (1 | s) + (1 | d)"
_NLME = f"nlme::gls(y ~ {SUM5}, d, nlme::corAR1(form = ~ t | id), control = list(apVar = FALSE))"

ALL = [
    Workload("mixed slopes, 1M x 6", "slopes.csv", _fit(_SLOPES), _mixedlm() | _lme4(_SLOPES)),
    Workload(
        "mixed nested, 1M x 5",
        "nested.csv",
        _fit(_NESTED),
        _gpboost(5, "d.school, 1000 * d.school + d.room") | _lme4(_NESTED),
    ),
    Workload(
        "mixed crossed, 500,000 x 3", "crossed.csv", _fit(_CROSSED), _gpboost(3, "d.user, d['item']") | _lme4(_CROSSED)
    ),
    Workload(
        "mixed InstEval",
        "ratings.csv",
        _fit(_RATINGS),
        _lme4(_RATINGS, "service"),
        record("coefficients", "term", "service", "estimate", "std_error"),
    ),
    Workload(
        "GLS AR(1), 50,000 x 20 rows",
        "series.csv",
        _fit(f"y ~ {SUM5}", "--correlation ar1 --time t --unit id"),
        {"fread + nlme": r(f"summary({_NLME})$tTable['x3', 1:2]")},
    ),
]
