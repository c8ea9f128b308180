"""Constants that the page, the scoring and the report share. The Snakefile imports them."""

from pathlib import Path

STATIC_DIRECTORY = Path(__file__).with_name("static")
LIBRARIES = ("pyloudnorm", "soxr")

MIN_LISTENERS = 10
# Random answers pass with probability 9/256, and one wrong key does not void a session.
ATTENTION_CHECK_COUNT, MAX_FAILED_CHECKS = 8, 1

# Values of the summary's columns `judge` and `metric`.
LISTENERS, AGREEMENT = "listeners", "agreement"
ALL_SYSTEMS = ""  # No system can have this name.
