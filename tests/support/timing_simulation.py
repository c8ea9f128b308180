"""Simulated latency runs with a known difference, for the tests and benchmarks of `compare`."""

from dataclasses import dataclass, replace

import numpy as np

from tests.latency.factories import create_successful_request
from ttsgauge.latency.comparison import METRICS, build_vendor_samples
from ttsgauge.paired.estimation import estimate_differences
from ttsgauge.paired.model import NOT_SIGNIFICANT, TOO_LITTLE_DATA, WORSE

DEFAULT_METRICS = [name for name, metric in METRICS.items() if metric.is_default]


@dataclass(frozen=True)
class Noise:
    """The components of a request's time, in ms unless the name says otherwise."""

    jitter: float = 1  # the scale of log-normal noise with a shape of 0.75, and about its SD
    stall_probability: float = 0  # of a stall with a mean of 300 ms
    autocorrelated: float = 0  # the SD of an AR(1) process with a coefficient of 0.7
    round_drift: float = 0  # the SD of a shift of each third of the run
    run_drift: float = 0  # the SD of a shift of the whole run, of which the run shows nothing
    constant_drift: float = 0  # a fixed shift of the second of two equal runs
    text_effect: float = 0  # the SD of a shift that the repeats of a text share in one run


SCENARIOS = {
    "skewed": Noise(jitter=2),
    "10% stalls": Noise(stall_probability=0.1),
    "autocorrelated": Noise(autocorrelated=1.5),
    "drift": Noise(round_drift=1, run_drift=1),
    "constant drift, 5 ms": Noise(constant_drift=5),
    "all together": Noise(1, 0.05, autocorrelated=1, round_drift=0.5, run_drift=1, text_effect=0.5),
}


def simulate_times(generator, noise, text_count, repeat_count):
    """Return the noise of each request of one run, in time order."""
    count = text_count * repeat_count
    innovations = generator.normal(0, noise.autocorrelated * np.sqrt(1 - 0.7**2), count + 20)
    times = np.convolve(innovations, 0.7 ** np.arange(21), "valid")
    times += noise.jitter * generator.lognormal(0, 0.75, count)
    times += generator.exponential(300, count) * (generator.random(count) < noise.stall_probability)
    times += generator.normal(0, noise.round_drift, 3)[np.arange(count) * 3 // count]
    times += np.tile(generator.normal(0, noise.text_effect, text_count), repeat_count)
    return times + generator.normal(0, noise.run_drift)


def simulate_run(generator, noise, design, delay_ms, vendor="server"):
    """Return request records. The connection, the first chunk and the rest vary independently."""
    connect_times, first_times, rest_times = (
        simulate_times(generator, noise, *design) for _ in range(3)
    )
    records = []
    for index, first_chunk_ms in enumerate(delay_ms + first_times):
        total_ms = first_chunk_ms + 200 + rest_times[index]
        request = create_successful_request(
            vendor,
            str(index % design[0]),
            first_chunk_ms,
            connect_ms=20 + connect_times[index],
            total_ms=total_ms,
            rtf=total_ms / 2000,
            speech_s=2,
            underruns=int(rest_times[index] > 100),
        )
        records.append(replace(request, text=f"Text {request.text_id}."))
    return records


def compare_requests(records_a, records_b, is_one_run=False):
    """Return the differences in the default metrics, by name."""
    samples = list(build_vendor_samples(records_a, records_b, DEFAULT_METRICS, is_one_run))
    return {row.metric: row for row in estimate_differences(samples)}


def is_any_flagged(differences):
    return any(
        row.outcome not in (NOT_SIGNIFICANT, TOO_LITTLE_DATA) for row in differences.values()
    )


def measure_rates(noise, design, delay_ms, trial_count, is_one_run=False, seed=0):
    """Return how often equal systems are flagged on any metric, and how often 10 ms is found."""
    generator = np.random.default_rng(seed)
    flagged_count = found_count = 0
    for _ in range(trial_count):
        baseline, equal, slower = (
            simulate_run(generator, noise, design, delay_ms + shift)
            for shift in (0, noise.constant_drift, 10)
        )
        flagged_count += is_any_flagged(compare_requests(baseline, equal, is_one_run))
        difference = compare_requests(baseline, slower, is_one_run)["first_chunk_ms"]
        found_count += difference.outcome == WORSE
    return flagged_count / trial_count, found_count / trial_count
