"""Encoding and decoding of Volcengine's binary frames."""

import gzip
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.engines.services.volcengine_frames import (
    Frame,
    MessageType,
    decode_frame,
    encode_frame,
)

TEXT = '{"event":200,"req_params":{"text":"你好"}}'.encode()
FRAMES_BY_HEX = {
    "11141000 00000001 00000002 7b7d": Frame(MessageType.REQUEST, 1),
    "11941000 00000032 00000002 6331 00000002 7b7d": Frame(MessageType.RESPONSE, 50, "c1"),
    (
        "11141000 000000c8 00000002 7331 0000002c 7b226576656e74223a3230302c227265715f70617261"
        "6d73223a7b2274657874223a22e4bda0e5a5bd227d7d"
    ): Frame(MessageType.REQUEST, 200, "s1", TEXT),
    "11b40000 00000160 00000002 7331 00000004 0100feff": Frame(
        MessageType.AUDIO, 352, "s1", b"\x01\x00\xfe\xff", is_json=False
    ),
    "11f01000 02aea541 0000000d 7b226572726f72223a2278227d": Frame(
        MessageType.ERROR, payload=b'{"error":"x"}', error_code=45000001
    ),
}

message_types = st.sampled_from([MessageType.REQUEST, MessageType.RESPONSE, MessageType.AUDIO, 0xC])
events = st.integers(3, 400) | st.integers(-(2**31), -1)
content = {"payload": st.binary(max_size=300), "is_json": st.booleans()}
frames = (
    st.builds(Frame, message_types, events, st.text("s1-会😀", max_size=40), **content)
    | st.builds(Frame, message_types, st.sampled_from([None, 1, 2]), **content)
    | st.builds(Frame, st.just(MessageType.ERROR), error_code=st.integers(0, 2**32 - 1), **content)
)


@pytest.mark.parametrize(("hex_digits", "frame"), FRAMES_BY_HEX.items(), ids="ABCDE")
def test_encodes_and_decodes_known_frames(hex_digits, frame):
    assert encode_frame(frame) == bytes.fromhex(hex_digits)
    assert decode_frame(bytes.fromhex(hex_digits)) == frame


@given(frames)
def test_encoding_round_trips(frame):
    assert decode_frame(encode_frame(frame)) == frame


@given(frames, st.binary(min_size=1))
def test_rejects_truncated_or_extended_frame(frame, trailing_bytes):
    message = encode_frame(frame)
    for length in range(len(message)):
        with pytest.raises(ValueError, match="is truncated"):
            decode_frame(message[:length])
    with pytest.raises(ValueError, match="after its payload"):
        decode_frame(message + trailing_bytes)


@pytest.mark.parametrize(
    ("header", "payload"),
    [
        ("12b00000 aabbccdd", b"pcm!"),
        ("11b10000 00000007", b"pcm!"),
        ("11b20000", b"pcm!"),
        ("11b30000 fffffff8", b"pcm!"),
        ("11b00100", gzip.compress(b"pcm!")),
    ],
    ids=["long header", "sequence", "last", "last sequence", "gzip"],
)
def test_optional_fields_are_excluded_from_payload(header, payload):
    message = bytes.fromhex(header) + len(payload).to_bytes(4) + payload
    assert decode_frame(message) == Frame(MessageType.AUDIO, payload=b"pcm!", is_json=False)


def build_gzip_frame(payload):
    return bytes.fromhex("11b00100") + len(payload).to_bytes(4) + payload


@given(st.binary(min_size=1, max_size=50), st.data())
def test_corrupt_gzip_payload_is_rejected_or_decoded_intact(content, data):
    payload = bytearray(gzip.compress(content, mtime=0))
    with pytest.raises(ValueError, match="gzip"):
        decode_frame(build_gzip_frame(payload[: data.draw(st.integers(1, len(payload) - 1))]))
    payload[data.draw(st.integers(0, len(payload) - 1))] ^= data.draw(st.integers(1, 255))
    with suppress(ValueError):
        assert decode_frame(build_gzip_frame(payload)).payload == content


def test_rejects_payload_over_decompressed_size_limit(monkeypatch):
    monkeypatch.setattr("ttsgauge.engines.services.volcengine_frames.MAX_MESSAGE_BYTES", 2**20)
    assert len(decode_frame(build_gzip_frame(gzip.compress(bytes(2**20)))).payload) == 2**20
    with pytest.raises(ValueError, match="over 1 MiB"):
        decode_frame(build_gzip_frame(gzip.compress(bytes(2**20 + 1))))


@pytest.mark.parametrize("header", ["21b00000", "10b00000", "11b00f00"])
def test_rejects_unknown_header(header):
    with pytest.raises(ValueError, match="unknown header"):
        decode_frame(bytes.fromhex(header + "00000000"))
