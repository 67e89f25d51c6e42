"""Text to terms: formulas and hypotheses, parsed and never executed."""
