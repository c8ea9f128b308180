"""Configure engines as latency vendors, which need no emotions."""

from contextlib import closing

from ttsgauge.engines.registry import get_engine_class
from ttsgauge.workflow.study_config import load_study_config


def build_vendor_settings(settings):
    """Validate the dict `settings` as a latency vendor, and return its settings model."""
    config = {"study": "s", "systems": {}, "latency": {"vendors": {"v": settings}}}
    return load_study_config(config).latency.vendors["v"]


def open_vendor_engine(settings):
    return closing(get_engine_class(settings["engine"])(build_vendor_settings(settings), None))
