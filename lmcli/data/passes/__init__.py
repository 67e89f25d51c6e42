"""Running one function over every block, on threads or on Dask, and merging the results. Start with runner.py."""
