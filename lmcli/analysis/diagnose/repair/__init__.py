"""The search for a repair: each candidate is fitted to the sample and checked before it is advised."""
