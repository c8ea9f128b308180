"""The only package that uses Snakemake's internals.

`pyproject.toml` pins Snakemake to the minor version that this was tested with, and
`tests/workflow/snakemake_compat/` has a contract test for each use.
"""
