"""Commands parse, call and print. Heavy modules load inside them, so that --help stays fast."""
