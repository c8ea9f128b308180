"""The `latency` section of a study's config."""

from typing import Annotated, Literal

from pydantic import Field

from ttsgauge.common_config import check_system_names
from ttsgauge.engines.validation import Vendors, resolve_vendor
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_problems import Problem, collect_problem
from ttsgauge.io.config_types import Number, PathName, Unique

_StreamCount = Annotated[int, Field(ge=1, le=256)]


class LatencyConfig(ConfigModel):
    """docs/latency.md describes each key."""

    vendors: Vendors
    texts: PathName | None = None
    repeats: int = Field(default=3, ge=1, le=1000)
    warmups: int = Field(default=1, ge=0, le=100)
    reused: bool = False
    paced: bool = False
    tokens_per_second: Number = Field(default=30, ge=1, le=10000)
    concurrency: Annotated[list[_StreamCount], Unique] = Field(default=[])
    folder: Literal["latency", "."] = "latency"  # relative to the results directory


def resolve_latency_config(
    config: LatencyConfig, default_emotion: str, problems: list[Problem]
) -> LatencyConfig:
    """Return `config` with each vendor resolved, and append the unusable ones to `problems`.

    `default_emotion` applies to a vendor that has tiers but no emotions.
    """
    vendors = {}
    for vendor_name, vendor in config.vendors.items():
        with collect_problem(problems, "latency", "vendors", vendor_name):
            if vendor.enabled:
                check_system_names([vendor_name])
            vendors[vendor_name] = resolve_vendor(vendor, default_emotion)
    return config.replace_fields(vendors=vendors)
