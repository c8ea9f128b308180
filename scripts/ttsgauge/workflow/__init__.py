"""The bridge between a config and Snakemake's rules."""
