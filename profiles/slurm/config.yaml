# Use with --workflow-profile slurm. See docs/gpus.md.
executor: slurm
jobs: 50
resources:
  gpu0: 1000000 # Slurm hands out the cards, so the one-card lock is lifted.
config:
  shard_size: 120
# Not default-resources, which your own (partition, account) would replace. Runtimes are minutes.
set-resources:
  synthesize: {mem_mb: 24000, runtime: 180}
  import_clips: {mem_mb: 4000, runtime: 60}
  transcribe: {mem_mb: 16000, runtime: 60}
  judge_clips: {mem_mb: 8000, runtime: 60}
  fit_scale: {mem_mb: 8000, runtime: 180}
  time_vendors: {mem_mb: 16000, runtime: 180, slurm_extra: "'--exclusive'"}
  transcribe_timed: {mem_mb: 16000, runtime: 60}
  create_cases: {mem_mb: 24000, runtime: 60}
  play_cases: {mem_mb: 24000, runtime: 180, slurm_extra: "'--exclusive'"}
set-threads:
  play_cases: 8
  time_vendors: 8
retries: 2 # A job that ran out of time goes on from its stored clips.
latency-wait: 60
logger: ttsgauge
scheduler: greedy
keep-going: true
rerun-incomplete: true
nolock: true
