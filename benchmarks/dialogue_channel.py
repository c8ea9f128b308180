"""Time what noise and the telephone band cost: once before a case, and for each microphone frame.

python benchmarks/dialogue_channel.py
"""

import time
from itertools import product

import numpy as np

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.bundled import PROBE_SPEECH
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.channel import Channel
from ttsgauge.dialogue.client.clips import UserClip, read_line_audio
from ttsgauge.dialogue.condition import PINK_NOISE, AudioCondition

LINE_COUNT = 8


def main() -> None:
    paths = sorted(PROBE_SPEECH.glob("*.flac"))[:LINE_COUNT]
    clips = [UserClip.from_audio(read_line_audio(path), with_vad=False) for path in paths]
    print("rate   telephone  client VAD  setup, ms  frame p50 / p99, ms (CPU time)")
    for rate, telephone, with_vad in product((16000, 24000), (False, True), (False, True)):
        run = CaseRun("case", condition=AudioCondition(PINK_NOISE, None, 10, 0, telephone))
        start_time = time.thread_time()
        channel = Channel(run, clips, None, rate, FRAME_SECONDS, with_vad)
        setup_ms = 1000 * (time.thread_time() - start_time)
        frames = [frame for line_frames in channel.line_frames for frame in line_frames]
        durations_ms = []
        for frame, next_frame in zip(frames, [*frames[1:], None], strict=True):
            start_time = time.thread_time()
            channel.transmit_frame(frame, next_frame)
            durations_ms.append(1000 * (time.thread_time() - start_time))
        p50, p99 = np.percentile(durations_ms, (50, 99))
        print(f"{rate:<7}{telephone!s:<11}{with_vad!s:<12}{setup_ms:<11.0f}{p50:.3f} / {p99:.3f}")


if __name__ == "__main__":
    main()
