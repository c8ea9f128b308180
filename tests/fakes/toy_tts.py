"""A fake user's model. Its tone's pitch and gain rise with the knob, and it logs each call."""

import json
import os
import time
from pathlib import Path

import numpy as np


def generate_harmonic_tone(pitch, gain, seed, rate=16000, seconds=0.5):
    time_axis = np.arange(int(seconds * rate)) / rate
    harmonics = sum(
        np.sin(2 * np.pi * pitch * harmonic_number * time_axis) / harmonic_number
        for harmonic_number in range(1, 9)
    )
    noise = np.random.default_rng(seed).normal(0, 0.02, len(time_axis))
    return (gain * (harmonics / 2 + noise)).astype(np.float32)


def synthesize(text, emotion, knob, prompt, seed, name, delay=0.0):
    start_time = time.time()
    time.sleep(delay)
    call_record = {"name": name, "text": text, "emotion": emotion, "knob": knob, "prompt": prompt}
    call_record |= {"start": start_time, "end": time.time(), "pid": os.getpid()}
    with Path("calls.log").open("a") as log:
        print(json.dumps(call_record | {"gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}), file=log)
    refusal_file = Path(f"{name}.refuses")  # holds a substring of the texts that fail
    if refusal_file.exists() and refusal_file.read_text() in text:
        raise RuntimeError("cannot say that")
    memory_file = Path(f"{name}.memory")  # holds the number of calls before a MemoryError
    if memory_file.exists():
        call_count = len(Path("calls.log").read_text().splitlines())
        if call_count > int(memory_file.read_text()):
            raise MemoryError
    strength = knob if isinstance(knob, float) else 0.5
    return generate_harmonic_tone(120 + 100 * strength, 0.4 * strength, seed), 16000
