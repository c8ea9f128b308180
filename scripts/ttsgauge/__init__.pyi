from ttsgauge.api import (
    Comparison,
    Results,
    compare_runs,
    compute_cer,
    find_clips,
    load_results,
    score_clips,
    unload_models,
)
from ttsgauge.core.errors import UserError

__all__ = [
    "Comparison",
    "Results",
    "UserError",
    "compare_runs",
    "compute_cer",
    "find_clips",
    "load_results",
    "score_clips",
    "unload_models",
]
__version__: str
