"""Tables to text, JSON, CSV, figures and pages. Nothing here computes a statistic."""
