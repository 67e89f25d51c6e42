"""Contrasts, figures and tables."""

from workloads import FIT, FLOOR, JSON, SAVE, Workload, r, record

# emmeans simulates its critical value to three digits, so the intervals are worked out but not compared.
_DUNNETT = (
    "library(emmeans); e <- emmeans(lm(y ~ h + x3, d), 'h'); "
    "summary(contrast(e, 'trt.vs.ctrl', adjust = 'mvt'), infer = TRUE)[1, c('estimate', 'SE')]"
)

ALL = [
    Workload(
        "anova, Dunnett pairs of 20 levels with a covariate",
        "factors.csv",
        f"lmcli anova {{data}} {JSON} -y y -x h x3 --against h0",
        {"fread + emmeans": r(_DUNNETT)},
        record("pairs", "contrast", "h1 - h0", "estimate", "std_error"),
    ),
    Workload("fit --plot, 2M x 20", "tall.csv", f"{FIT} --plot {{scratch}}/effects.png", baseline="fit 2M x 20"),
    Workload("start table", "tiny.csv", "lmcli table {scratch}/model.json", answer=None, baseline=FLOOR, prepare=SAVE),
]
