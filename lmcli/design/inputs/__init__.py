"""From a model as typed to the columns to read, and the values derived from them. Start with plan.py."""
