"""The readers of formats whose columns have types: Parquet, workbooks, Stata, SPSS and SAS. Start with file.py."""
