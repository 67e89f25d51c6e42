"""What is timed: an lmcli command, and peers that do the same work and print the same few numbers."""

import csv
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

X20 = " ".join(f"x{at}" for at in range(1, 21))
SUM20, SUM5 = X20.replace(" ", "+"), "x1+x2+x3+x4+x5"
JSON = "--format json"


def record(table, key, value, *names):
    def answer(output):
        found = next(row for row in json.loads(output)[table] if row[key] == value)
        return [found[name] for name in names]

    return answer


slope = record("coefficients", "term", "x3", "estimate", "std_error")


def first_row(*names):
    return lambda output: [float(next(csv.DictReader(output.splitlines()))[name]) for name in names]


def summary(name):
    return lambda output: [json.loads(output)["summary"][name]]


@dataclass(frozen=True)
class Workload:
    name: str
    data: str
    command: str
    peers: dict[str, str] = field(default_factory=dict)
    answer: Callable = slope
    # A workload whose time this one is also set against.
    baseline: str | None = None
    prepare: str = ""


def r(code, read="fread(path)"):
    script = (
        "suppressMessages(library(data.table)); setDTthreads(0); path <- commandArgs(TRUE)[1]; "
        f"d <- {read}; answer <- {{{code}}}; cat(sprintf('%.17g', unlist(answer)))"
    )
    return f"Rscript -e {shlex.quote(script)} {{data}}"


def lm(formula="y ~ .", read="fread(path)", more=""):
    return {"fread + lm": r(f"coef(summary(lm({formula}, d{more})))['x3', 1:2]", read)}


def fixest(formula, vcov="'iid'"):
    fit = f"feols({formula}, d, vcov = {vcov}, nthreads = 0, fixef.tol = 1e-8, fixef.rm = 'none')"
    return {"fread + fixest": r(f"library(fixest); coeftable({fit})['x3', 1:2]")}


def python(code):
    return f"{{python}} -c {shlex.quote(code)} {{data}}"


def statsmodels(read, columns="d.columns[1:]"):
    code = (
        f"import sys, pandas as pd, statsmodels.api as sm; d = pd.{read}(sys.argv[1]); "
        f"m = sm.OLS(d.y, sm.add_constant(d[{columns}])).fit(); m.summary(); print(m.params.x3, m.bse.x3)"
    )
    return {"statsmodels": python(code)}


POLARS = {
    "bare polars (limit)": python(
        "import sys, numpy as np, polars as pl; "
        "d = pl.read_csv(sys.argv[1]).with_columns(one=1.0).to_numpy(); g = d.T @ d; "
        "print(np.linalg.solve(g[1:, 1:], g[1:, 0])[2])"
    )
}
INFLUENCE = "m <- lm(y ~ ., d); i <- lm.influence(m); k <- cooks.distance(m, i); t <- rstudent(m, i); "
CHECKS = "lmtest::bptest(m); lmtest::resettest(m); car::vif(m); max(k)"
FIT = f"lmcli fit {{data}} {JSON} -y y"
SELECT = f"lmcli select {{data}} {JSON} -y y"
DIAGNOSE = f"lmcli diagnose {{data}} {JSON} -y y"
SAVE = "lmcli fit {data} -y y --save {scratch}/model.json"
HEAD = "{scratch}/out.csv && head -2 {scratch}/out.csv"


def worst_cook(output):
    return [json.loads(output)["influential"][0]["cooks_distance"]]


CORE = [
    Workload("fit 200 x 5", "tiny.csv", f"{FIT} -x x1 x2 x3 x4 x5", statsmodels("read_csv", "d.columns[1:6]")),
    Workload("fit 2M x 20", "tall.csv", FIT, lm() | fixest(f"y ~ {SUM20}") | POLARS),
    Workload("fit 50,000 x 500", "wide.csv", FIT, lm() | POLARS),
    Workload("fit 1M x 5, factors of 200 and 20", "factors.csv", FIT, fixest(f"y ~ {SUM5} | g + h")),
    Workload("fit --se hc1, 2M x 20", "tall.csv", f"{FIT} --se hc1", fixest(f"y ~ {SUM20}", "'hetero'")),
    Workload("hc1 beside a plain fit", "tall.csv", f"{FIT} --se hc1", answer=None, baseline="fit 2M x 20"),
    Workload("diagnose 2M x 20", "tall.csv", DIAGNOSE, {"fread + lm + checks": r(INFLUENCE + CHECKS)}, worst_cook),
    Workload(
        "select stepwise, 100,000 x 40",
        "select.csv",
        SELECT,
        {"fread + step": r("deviance(step(lm(y ~ 1, d), reformulate(names(d)[-1]), trace = 0))")},
        summary("rss"),
    ),
    Workload(
        "select exhaustive, 100,000 x 40",
        "select.csv",
        f"{SELECT} --search exhaustive",
        {"fread + leaps": r("summary(leaps::regsubsets(as.matrix(d[, -1]), d$y, nvmax = 40))$rss[25]")},
        record("subsets", "size", 25, "rss"),
    ),
]

INPUTS = [
    Workload("pipe", "tall.csv", f"cat {{data}} | lmcli fit {JSON} -y y", lm(read="fread(cmd = paste('cat', path))")),
    Workload("gzip", "tall.csv.gz", FIT, lm(read="fread(cmd = paste('gzip -dc', path))")),
    Workload("Parquet", "tall.parquet", FIT, statsmodels("read_parquet")),
    Workload(
        "500 files of 2,000 rows",
        "parts",
        f"lmcli fit {{data}}/*.csv {JSON} -y y",
        lm(read="rbindlist(lapply(dir(path, full.names = TRUE), fread))"),
    ),
    Workload("all quoted, with a factor", "quoted.csv", FIT, fixest(f"y ~ {SUM20} | h")),
    Workload("decimal commas", "commas.csv", FIT, lm(read="fread(path, dec = ',')")),
    Workload("10% of cells missing", "gaps.csv", FIT, lm()),
    Workload("17 digits with exponents, 1M x 20", "scientific.csv", FIT, lm()),
    Workload("whole numbers, 4M x 20", "whole.csv", FIT, lm()),
    Workload(
        "3 columns of 300", "many.csv", f"{FIT} -x x3 x200", lm(read="fread(path, select = c('y', 'x3', 'x200'))")
    ),
    Workload("table output", "tall.csv", "lmcli fit {data} -y y", answer=None, baseline="fit 2M x 20"),
    Workload("fit 20M x 20", "taller.csv", FIT, POLARS, baseline="fit 2M x 20"),
    Workload("diagnose 20M x 20", "taller.csv", DIAGNOSE, baseline="diagnose 2M x 20"),
]

TRANSFORMS = f"{SUM20} + log(w) + sqrt(abs(x4)) + I(x5^2)"
TREND = f"{SUM20} + stamp + poly(year, 3)"
MODELS = [
    Workload("weights", "others.csv", f"{FIT} -x {X20} --weights w", lm(f"y ~ {SUM20}", more=", weights = w")),
    Workload("transforms", "others.csv", f"{FIT} -x '{TRANSFORMS}'", lm(f"y ~ {TRANSFORMS}")),
    Workload("factor x numeric", "factors.csv", f"{FIT} -x '{SUM5} + g*x1'", fixest("y ~ x2+x3+x4+x5 | g[x1]")),
    Workload("factor x factor", "levels.csv", f"{FIT} -x '{SUM5} + h*m'", fixest(f"y ~ {SUM5} | h^m")),
    Workload("factor of 2,000 levels", "levels.csv", f"{FIT} -x '{SUM5} + g'", fixest(f"y ~ {SUM5} | g")),
    Workload("HC3", "tall.csv", f"{FIT} --se hc3", fixest(f"y ~ {SUM20}", "'hc3'")),
    Workload("100,000 clusters", "clusters.csv", f"{FIT} --cluster c", fixest(f"y ~ {SUM20}", "~c")),
    Workload("Newey-West", "others.csv", f"{FIT} -x {X20} --se hac --lags 8", fixest(f"y ~ {SUM20}", "NW(8) ~ stamp")),
    Workload(
        "an aliased column", "others.csv", f"{FIT} -x {X20} total", lm(f"y ~ {SUM20} + total"), baseline="fit 2M x 20"
    ),
    Workload(
        "timestamps, raw cubic of years",
        "others.csv",
        f"{FIT} -x '{TREND}'",
        lm(f"y ~ {TREND}"),
        baseline="fit 2M x 20",
    ),
    Workload(
        "an aliased column among 500",
        "wide.csv",
        f"{FIT} -x . 'I(x1 + x2)'",
        lm("y ~ . + I(x1 + x2)"),
        baseline="fit 50,000 x 500",
    ),
]

COMMANDS = [
    Workload(
        "compare",
        "tall.csv",
        f"lmcli compare {{data}} {JSON} -y y -m x1 x2 x3 -m {X20}",
        {"fread + anova": r("anova(lm(y ~ x1 + x2 + x3, d), lm(y ~ ., d))$F[2]")},
        record("tests", "full", 2, "f"),
    ),
    Workload(
        "anova, Tukey pairs of 20 levels",
        "factors.csv",
        f"lmcli anova {{data}} {JSON} -y y -x h",
        {"fread + TukeyHSD": r("TukeyHSD(aov(y ~ h, d))$h['h1-h0', 1:2]")},
        record("pairs", "contrast", "h1 - h0", "estimate", "conf_low"),
    ),
    Workload(
        "anova, 19,900 Tukey pairs",
        "factors.csv",
        f"lmcli anova {{data}} {JSON} -y y -x g",
        answer=None,
        baseline="fit 1M x 5, factors of 200 and 20",
    ),
    Workload(
        "select --cv 10",
        "select.csv",
        f"{SELECT} --cv 10",
        answer=summary("rss"),
        baseline="select stepwise, 100,000 x 40",
    ),
    Workload(
        "fit --by, 1,000 groups in 1M rows",
        "levels.csv",
        f"{FIT} -x '{SUM5}' --by k",
        {"fread + lm by group": r(f"d[, .(list(coef(summary(lm(y ~ {SUM5}))))), keyby = k]$V1[[1]]['x3', 1:2]")},
        lambda output: slope(output.partition("\n")[0]),
    ),
    Workload(
        "diagnose --rows",
        "tall.csv",
        f"lmcli diagnose {{data}} -y y --rows - > {HEAD}",
        {
            "fread + lm + fwrite": r(
                INFLUENCE + "fwrite(cbind(d, fitted(m), resid(m), resid(m) / sigma(m), rstandard(m, i), t, i$hat, k, "
                "dffits(m, i), covratio(m, i), dfbetas(m, i)), tempfile()); k[1]"
            )
        },
        first_row("cooks_distance"),
    ),
    Workload(
        "diagnose, searching for a repair",
        "tall.csv",
        f"lmcli diagnose {{data}} {JSON} -y 'I(y + x1^2 / 50)' -x {X20}",
        answer=None,
        baseline="diagnose 2M x 20",
    ),
    Workload(
        "diagnose --plot",
        "tall.csv",
        f"{DIAGNOSE} --plot {{scratch}}/plot.png",
        answer=worst_cook,
        baseline="diagnose 2M x 20",
    ),
    Workload(
        "predict",
        "tall.csv",
        f"lmcli predict {{scratch}}/model.json {{data}} > {HEAD}",
        {
            "fread + predict + fwrite": r(
                "m <- readRDS(paste0(path, '.rds')); p <- predict(m, d, se.fit = TRUE, interval = 'confidence'); "
                "w <- qt(0.975, p$df) * sqrt(p$se.fit^2 + p$residual.scale^2); f <- p$fit[, 1]; "
                "fwrite(cbind(d, p$fit, p$se.fit, f - w, f + w), tempfile()); c(f[1], p$se.fit[1])"
            )
        },
        first_row("fitted", "std_error"),
        prepare=SAVE
        + " && "
        + r(
            "m <- lm(y ~ ., d, model = FALSE); m$qr$qr <- m$qr$qr[1:21, ]; m$deviance <- deviance(m); "
            "m$residuals <- sqrt(m$deviance); m$fitted.values <- m$effects <- NULL; saveRDS(m, paste0(path, '.rds')); 0"
        ),
    ),
]

FORMATS = [
    Workload(f"{name}, 200,000 x 10 and a factor", data, FIT, {peer: lm(read=read)["fread + lm"]})
    for name, data, peer, read in (
        ("workbook", "short.xlsx", "readxl + lm", "readxl::read_excel(path)"),
        ("Stata", "short.dta", "haven + lm", "haven::as_factor(haven::read_dta(path))"),
    )
]

DATED = f"{FIT} -x {X20}"
TERMS = [
    Workload(
        "--where, 2M x 20",
        "dated.csv",
        f"""{DATED} --where 'year >= 2012 & h != "h0"'""",
        lm(f"y ~ {SUM20}", read='fread(path)[year >= 2012 & h != "h0"]'),
    ),
    Workload(
        "a date and its month, 2M x 20",
        "dated.csv",
        f"{DATED} date 'month(date)'",
        lm(f"y ~ {SUM20} + as.numeric(date) + factor(month(date))"),
    ),
    Workload(
        "a spline, 2M x 20",
        "dated.csv",
        f"{FIT} -x 'ns(x1, 5)' {X20.removeprefix('x1')}",
        lm(f"y ~ {SUM20} - x1 + splines::ns(x1, 5)"),
    ),
    Workload(
        "a panel lag, 2M x 20",
        "dated.csv",
        f"{DATED} 'lag(y)' --unit firm --time year",
        fixest(f"y ~ {SUM20} + l(y), panel.id = ~firm + year"),
    ),
]

FLOOR = "import floor"
START_UP = [
    Workload(FLOOR, "tiny.csv", "{own_python} -c 'import click, numpy, pyarrow.csv, scipy.special'", answer=None),
    *(
        Workload(f"start {name}", "tiny.csv", f"lmcli {name} {rest}", answer=None, baseline=FLOOR, prepare=SAVE)
        for name, rest in {
            "--help": "",
            "fit": "{data} -y y",
            "compare": "{data} -y y -m x1 -m x1 x2",
            "anova": "{data} -y y -x g",
            "select": "{data} -y y",
            "diagnose": "{data} -y y",
            "predict": "{scratch}/model.json {data}",
        }.items()
    ),
    *(
        Workload(f"start fit {options}", "tiny.csv", f"{FIT} -x x1 x2 {options}", answer=None, baseline="start fit")
        for options in ("--random g", "--variance g", "--correlation ar1", "--absorb g", "--iv 'x3 ~ x4'")
    ),
]

ALL = [*CORE, *INPUTS, *FORMATS, *MODELS, *TERMS, *COMMANDS, *START_UP]
