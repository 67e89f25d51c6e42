"""Every warning's code. --allow takes these, mypy refuses a Notice with any other, and docs/output.md lists them."""

from typing import Literal

WarningCode = Literal[
    "aliased",
    "collapsed_variance",
    "constant_response",
    "exact_fit",
    "extrapolation",
    "few_clusters",
    "few_values",
    "group_failed",
    "interaction",
    "leverage_one",
    "missing",
    "missing_code",
    "missing_values",
    "near_aliased",
    "no_jacobian",
    "no_residual_df",
    "not_estimable",
    "not_nested",
    "same_model",
    "similar_levels",
    "single_level",
    "swallowed_rows",
    "test_unavailable",
    "too_few_rows",
    "too_many_figures",
    "too_many_pairs",
    "unit_weight",
    "unseen_level",
]
