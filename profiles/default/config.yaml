cores: all
resources:
  gpu0: 1
logger: ttsgauge
scheduler: greedy
keep-going: true
rerun-incomplete: true
# Snakemake's lock outlives a killed run. The workflow takes one that the system releases.
nolock: true
