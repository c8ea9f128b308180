"""Audio files decode to their complete signal, or are rejected with a reason."""

import io
import random
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from tests.support.audio import ENCODINGS, build_wav, encode_audio, generate_chirp
from tests.support.helpers import write_clip
from tests.support.paths import SHARED_DIRECTORY
from ttsgauge.core.audio import (
    convert_to_pcm16,
    decode_pcm16,
    read_audio,
    read_mono_audio,
    read_speech,
)
from ttsgauge.core.errors import ClipError

CHIRP = generate_chirp()
PCM = convert_to_pcm16(CHIRP).tobytes()
PIPED_FORMATS = ("wav", "flac", "mp3", "opus", "aac", "webm")
WRITERS = [*((name, False) for name in ENCODINGS), *((name, True) for name in PIPED_FORMATS)]
MAX_PADDING_SECONDS = 0.16  # that an encoder adds to one file
PLACEHOLDER_SIZES = (0, 2_000_000_000, 0x7FFF0000, 0x7FFFFFFF, 0xFFFFFFFF)
LIST_CHUNK = b"LIST\x0e\0\0\0INFOINAM\x02\0\0\0\xc4\xe3"


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "clip.wav"  # The suffix must not select the format.

    def write_content(content):
        path.write_bytes(content)
        return path

    return write_content


def encode_with_soundfile(samples, rate=16000, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, **options)
    return buffer.getvalue()


def assert_chirps(path, chirp_count):
    """Assert that the file contains CHIRP `chirp_count` times, at its level, and nothing else."""
    samples = read_speech(path)
    assert 0.999 <= len(samples) / 16000 / chirp_count <= 1 + MAX_PADDING_SECONDS
    gains = correlate(np.pad(samples, 16), CHIRP, "valid") / np.dot(CHIRP, CHIRP)
    for index in range(chirp_count):
        assert gains[index * 16000 : index * 16000 + 8000].max() == pytest.approx(1, abs=0.1)


def test_shared_cases_decode_to_same_speech():
    directory = SHARED_DIRECTORY / "cases" / "audio"
    if not directory.is_dir():
        pytest.skip("needs the clips in ../shared/cases/audio")
    expected = soundfile.read(directory / "plain.wav", dtype="float32")[0]
    paths = [path for path in directory.iterdir() if path.suffix != ".csv"]
    assert len(paths) == 10
    for path in paths:
        samples = read_speech(path)
        assert 2.2 <= len(samples) / 16000 <= 2.31, path.name
        gain = correlate(samples, expected).max() / np.dot(expected, expected)
        assert gain == pytest.approx(1, abs=0.1), path.name


@pytest.mark.parametrize("channel_count", [1, 2, 8])
@pytest.mark.parametrize(
    ("container", "endian", "subtypes"),
    [
        ("WAV", "FILE", "PCM_U8 PCM_16 PCM_24 PCM_32 FLOAT DOUBLE ULAW ALAW"),
        ("WAV", "BIG", "PCM_U8 PCM_16 PCM_24 PCM_32 FLOAT DOUBLE"),
        ("WAVEX", "FILE", "PCM_U8 PCM_16 PCM_24 PCM_32 FLOAT DOUBLE"),
        ("RF64", "FILE", "PCM_16 FLOAT"),
        ("FLAC", "FILE", "PCM_S8 PCM_16 PCM_24"),
        ("AIFF", "FILE", "PCM_S8 PCM_16 PCM_24 FLOAT"),
        ("NIST", "FILE", "PCM_16"),
    ],
)
def test_lossless_samples_are_bit_identical_to_soundfile(
    write_file, container, endian, subtypes, channel_count
):
    samples = np.random.default_rng(0).uniform(-1, 1, (4801, channel_count))
    samples[:3] = [[-1], [1], [0]]
    for subtype in subtypes.split():
        path = write_file(
            encode_with_soundfile(samples, 22050, format=container, subtype=subtype, endian=endian)
        )
        expected = soundfile.read(path, dtype="float32")[0]
        audio = read_audio(path)
        assert (audio.rate, audio.samples.shape) == (22050, expected.shape)
        assert audio.samples.tobytes() == expected.tobytes(), subtype
        expected_mono = expected.reshape(len(expected), -1).mean(axis=1)
        assert read_mono_audio(path).samples.tobytes() == expected_mono.tobytes(), subtype


def test_decodes_24_in_32_bit_samples_as_integers(write_file):
    guid = bytes.fromhex("0100000000001000800000aa00389b71")
    fmt_chunk = struct.pack("<HHIIHHHHI", 0xFFFE, 1, 16000, 64000, 4, 32, 22, 24, 4) + guid
    path = write_file(
        build_wav((convert_to_pcm16(CHIRP).astype("<i4") << 16).tobytes(), fmt=fmt_chunk)
    )
    assert np.array_equal(read_audio(path).samples, decode_pcm16(PCM))


@pytest.mark.parametrize("file_count", [1, 3])
@pytest.mark.parametrize(("format_name", "is_piped"), WRITERS)
def test_reads_single_and_concatenated_files_completely(
    write_file, format_name, is_piped, file_count
):
    content = encode_audio(CHIRP, format_name, is_piped=is_piped)
    assert_chirps(write_file(content * file_count), file_count)


@pytest.mark.parametrize("file_count", [2, 3])
def test_reads_stream_copy_of_concatenated_mp3s_completely(tmp_path, write_file, file_count):
    (path := tmp_path / "a.mp3").write_bytes(encode_audio(CHIRP, "mp3"))
    buffer = io.BytesIO()
    url = "concat:" + "|".join([str(path)] * file_count)
    with av.open(url) as source, av.open(buffer, "w", format="mp3") as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    assert_chirps(write_file(buffer.getvalue()), file_count)
    with pytest.raises(ClipError, match="corrupt"):
        read_audio(write_file(buffer.getvalue()[:-1000]))


def test_rejects_truncated_mp3_despite_appended_file(write_file):
    content = encode_audio(generate_chirp(3), "mp3")
    with pytest.raises(ClipError, match="corrupt"):
        read_audio(write_file(content[: len(content) // 2] + content))


@pytest.mark.parametrize("footer", [b"LYRICSEND", b"002019LYRICS200"])
def test_ignores_lyrics3_tag(write_file, footer):
    tags = b"LYRICSBEGINLYR02000" + b"x" * 2000 + footer + b"TAG" + b"x" * 125
    assert_chirps(write_file(encode_audio(CHIRP, "mp3") + tags), 1)


def test_reads_piped_vbr_mp3_past_estimated_length(write_file):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 4000).astype(np.float32)
    path = write_file(encode_audio(np.pad(noise, (0, 44000)), "mp3", is_piped=True))
    assert 3 <= len(read_audio(path).samples) / 16000 <= 3 + MAX_PADDING_SECONDS


@pytest.mark.parametrize(("format_name", "is_piped"), WRITERS)
def test_resamples_concatenated_files_of_different_rates(write_file, format_name, is_piped):
    # Without a tag, only the frame headers of a piped MP3 show where its rate changes.
    options = {"id3v2_version": "0"} if format_name == "mp3" else {}
    parts = (
        encode_audio(generate_chirp(rate=rate), format_name, rate, is_piped, **options)
        for rate in (16000, 48000, 24000)
    )
    assert_chirps(write_file(b"".join(parts)), 3)


def test_reads_concatenated_files_of_different_formats_and_channel_counts(write_file):
    stereo = np.stack([generate_chirp(rate=22050)] * 2, axis=1)
    parts = [encode_audio(CHIRP, "flac"), encode_with_soundfile(stereo, 22050, format="OGG")]
    parts += [
        encode_with_soundfile(CHIRP, format="OGG"),
        build_wav(PCM),
        encode_audio(CHIRP, "mp3"),
    ]
    assert_chirps(write_file(b"".join(parts)), 5)


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(
            st.lists(st.integers(-32768, 32767), max_size=30).map(
                lambda data: np.int16(data).tobytes()
            ),
            st.sampled_from([None, *PLACEHOLDER_SIZES]),
            st.sampled_from([b"", LIST_CHUNK]),
        ),
        max_size=4,
    ),
    st.sampled_from([None, *PLACEHOLDER_SIZES]),
)
def test_concatenated_wavs_decode_to_exact_samples(write_file, segments, first_size):
    segments = [(PCM, first_size, b""), *segments]
    path = write_file(b"".join(build_wav(data, size) + trailer for data, size, trailer in segments))
    assert convert_to_pcm16(read_audio(path).samples).tobytes() == b"".join(
        data for data, *_ in segments
    )


def test_reads_wav_whose_declared_size_includes_appended_files(write_file):
    path = write_file(build_wav(PCM + build_wav(PCM)))
    assert convert_to_pcm16(read_audio(path).samples).tobytes() == PCM * 2


@pytest.mark.parametrize("format_name", ["wav", "mp3", "aac", "opus"])
@pytest.mark.parametrize(
    "trailer",
    [
        b"TAG" + b"x" * 125,
        b"APETAGEX" + struct.pack("<4I8x", 2000, 2032, 1, 0xA0000000) + b"x" * 2032,
        b"ID3\x04\0\0\0\0\x10\0" + b"x" * 2048,
        bytes(4000),
        b"\r\n",
    ],
    ids=["ID3v1", "APE", "ID3v2", "zeros", "newline"],
)
def test_ignores_trailing_tags_and_padding(write_file, format_name, trailer):
    assert_chirps(write_file(encode_audio(CHIRP, format_name) + trailer), 1)


@pytest.mark.parametrize("format_name", ENCODINGS)
def test_rejects_truncated_file(write_file, format_name):
    content = encode_audio(generate_chirp(3), format_name)
    truncated_content = content[: len(content) * 6 // 10]
    for corrupt_content in (truncated_content, content + truncated_content):
        with pytest.raises(ClipError, match="corrupt"):
            read_audio(write_file(corrupt_content))


@pytest.mark.parametrize(
    ("format_name", "is_piped"), [writer for writer in WRITERS if writer[0] not in ("wav", "aiff")]
)
def test_rejects_overwritten_frames(write_file, format_name, is_piped):
    content = encode_audio(generate_chirp(3), format_name, is_piped=is_piped)
    start, size = len(content) // 3, len(content) // 5
    for seed in range(4):
        corrupt_content = (
            content[:start] + random.Random(seed).randbytes(size) + content[start + size :]
        )
        with pytest.raises(ClipError, match="corrupt"):
            read_audio(write_file(corrupt_content))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (build_wav(PCM, 16000), "no header accounts for its last 16,000 bytes"),
        (build_wav(PCM)[:20000] + build_wav(PCM), "ends before its header says"),
        (build_wav(PCM)[:30], "lacks a fmt or data chunk"),
        (build_wav(b""), "the clip is empty"),
        (build_wav(PCM, rate=0), "0 Hz, is outside"),
        (build_wav(PCM, fmt=struct.pack("<HHIIHH", 1, 9, 8000, 144000, 18, 16)), "9 channels"),
        (build_wav(PCM, fmt=struct.pack("<HHIIHH", 1, 0, 8000, 0, 0, 16)), "0 channels"),
        (build_wav(b"") * 10_001, "over 10,000 files"),
        (encode_with_soundfile(CHIRP, format="WAV", subtype="G721_32"), "codec is not supported"),
        (encode_with_soundfile(CHIRP, format="AU", subtype="G721_32"), "codec is not supported"),
        (encode_with_soundfile(CHIRP, format="WAV", subtype="NMS_ADPCM_32"), "is not supported"),
        (b"<html>502 Bad Gateway</html>", "not audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rejects_invalid_content_with_reason(write_file, content, reason):
    with pytest.raises(ClipError, match=reason):
        read_audio(write_file(content))


@pytest.mark.parametrize("format_name", ENCODINGS)
@pytest.mark.slow
def test_mutated_file_decodes_or_raises_clip_error(write_file, format_name):
    content, generator = encode_audio(CHIRP, format_name), random.Random(0)
    rejection_count = 0
    for _ in range(60):
        mutated_content = bytearray(content)
        for _ in range(3):
            mutated_content[generator.randrange(generator.choice([60, len(content)]))] = (
                generator.randrange(256)
            )
        try:
            assert np.isfinite(read_audio(write_file(mutated_content)).samples).all()
        except ClipError:
            rejection_count += 1
    assert rejection_count


@pytest.mark.parametrize(
    "file_type", ["sized WAV", "WAV with a short header", "FLAC", "joined FLAC"]
)
@pytest.mark.slow
def test_rejects_overlong_file_in_bounded_memory(tmp_path, file_type):
    path = tmp_path / "clip"
    with path.open("wb") as file:
        if "WAV" in file_type:
            file.write(build_wav(PCM, 2**29 if file_type == "sized WAV" else None))
            file.truncate(2**29 + 44)  # sparse
        elif file_type == "FLAC":
            file.write(encode_with_soundfile(np.zeros(8000 * 1800, np.int16), 8000, format="FLAC"))
        else:
            file.write(
                encode_with_soundfile(np.zeros(8000 * 50, np.int16), 8000, format="FLAC") * 99
            )
    tracemalloc.start()
    try:
        with pytest.raises(ClipError, match="too long: the limit is 120 s"):
            read_audio(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.aac\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_rejects_playlist(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    Path("other.aac").write_bytes(encode_audio(CHIRP, "aac"))
    Path("list.m3u8").write_text(playlist)
    with pytest.raises(ClipError, match="not audio"):
        read_audio(Path("list.m3u8"))


def test_does_not_parse_file_name_as_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mp3").write_bytes(encode_audio(CHIRP, "mp3"))
    Path("concat:a.mp3|a.mp3").write_bytes(encode_audio(CHIRP, "flac"))
    assert_chirps(Path("concat:a.mp3|a.mp3"), 1)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("absent.wav", "the file is missing"),
        ("x" * 300, "cannot be read: File name too long"),
        ("loop.wav", "cannot be read: Too many levels of symbolic links"),
        ("a\0.wav", "cannot be read: .*null"),
        (".", "not a regular file"),
    ],
    ids=["absent", "long name", "symlink loop", "NUL", "directory"],
)
def test_rejects_unreadable_path_with_reason(tmp_path, name, reason):
    (tmp_path / "loop.wav").symlink_to("loop.wav")
    with pytest.raises(ClipError, match=reason):
        read_audio(tmp_path / name)


@pytest.mark.slow
def test_planning_modules_do_not_import_pyav():
    modules = "ttsgauge.workflow.study, ttsgauge.cache.result_cache"
    code = f"import sys, {modules}; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("name", ["truncated.wav", "truncated.flac"])
def test_rejects_truncated_libsndfile_output(tmp_path, name):
    path = write_clip(tmp_path / name, seconds=2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ClipError, match="corrupt"):
        read_audio(path)


def test_reads_streamed_wav_without_length(tmp_path):
    path = write_clip(tmp_path / "a.wav")
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert len(read_audio(path).samples) == 8000
