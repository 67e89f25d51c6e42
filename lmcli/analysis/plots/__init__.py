"""What the figures of `fit` and `anova` show."""
