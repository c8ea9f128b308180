"""A streamed response yields exactly its samples, as soon as they arrive."""

from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.audio import build_wav
from ttsgauge.core.audio import convert_to_pcm16
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.engines.services.audio_stream import decode_audio_stream

# Samples that resemble the start of a header, so that withheld bytes must be released.
SAMPLES = st.lists(
    st.sampled_from([b"RI", b"FF", b"LI", b"ST", b"WA", b"\0R", b"\1\0"]), max_size=12
).map(b"".join)
SEGMENTS = st.tuples(
    SAMPLES, st.sampled_from([None, 0, 0xFFFFFFFF]), st.sampled_from([b"", b"LIST\4\0\0\0INFO"])
)


def decode_chunks(chunks, rate=None):
    return b"".join(
        convert_to_pcm16(chunk.samples).tobytes() for chunk in decode_audio_stream(chunks, "", rate)
    )


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.sets(st.integers(0, 300), max_size=20))
@example([(b"\1\0" * 4, 0, b"")] * 3, set())
@example([(b"\0RRI", 0, b"")] * 3, set(range(150)))
def test_headers_are_never_decoded_as_samples_for_any_chunking(segments, offsets):
    content = b"".join(build_wav(data, size) + trailer for data, size, trailer in segments)
    chunks = [content[start:end] for start, end in pairwise([0, *sorted(offsets), None])]
    assert decode_chunks(chunks) == b"".join(data for data, *_ in segments)


def test_header_after_raw_pcm_is_not_decoded_as_samples():
    data = b"\1\0" * 20
    assert decode_chunks([data + build_wav(data)], 16000) == data * 2


@pytest.mark.parametrize("header", [b"", build_wav(b"", 0), build_wav(b"", 120)], ids=len)
@pytest.mark.parametrize("sample", [b"\1\0", b"\0R", b"\0L"])
def test_each_chunk_is_yielded_before_the_next_is_read(header, sample):
    input_chunks = [header + sample * 20, sample * 20, sample * 20]
    chunks = iter(input_chunks)
    sample_and_unread_counts = [
        (len(chunk.samples), chunks.__length_hint__())
        for chunk in decode_audio_stream(chunks, "", 16000)
    ]
    assert sample_and_unread_counts == [(20, 2), (20, 1), (20, 0)]


@pytest.mark.parametrize(
    ("content", "error_type", "reason"),
    [
        (build_wav(bytes(8), 0) + build_wav(bytes(8), 0, 24000), ClipError, "changes its sample"),
        (
            build_wav(bytes(8), 60) + build_wav(bytes(8)),
            EngineUnavailableError,
            "is truncated",
        ),
        (build_wav(bytes(7), 0) + build_wav(bytes(7), 0), ClipError, "middle of a sample"),
        (build_wav(bytes(8), fmt=bytes(6)), ClipError, "fmt chunk is incomplete"),
    ],
    ids=["rate change", "short segment", "odd size", "short fmt"],
)
def test_rejects_inconsistent_segments_within_one_chunk(content, error_type, reason):
    with pytest.raises(error_type, match=reason):
        decode_chunks([content])
