"""Whether a fit can be trusted: evidence from every row, tests, verdicts and their likeliest cause."""
