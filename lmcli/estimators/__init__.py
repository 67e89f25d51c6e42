"""Cross-products to fitted models. Each estimator gives a `FittedModel`, which is all that inference sees."""
