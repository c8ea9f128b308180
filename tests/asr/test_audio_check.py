"""Which excerpts of a clip are transcribed, and what their transcripts prove."""

import pytest

from ttsgauge.asr.audio_check import CoverageCheck, Excerpt
from ttsgauge.asr.audio_profile import AudioProfile

pytestmark = pytest.mark.slow  # The text normalizers take a while to load.

TEXT = "They moved the meeting to next week."  # 29 letters, or about 60 frames of speech
CHINESE_TEXT = "他们把会议改到了下个星期。"


def create_check(frames, text=TEXT, transcript=None, language="en", **profile_fields):
    profile = AudioProfile(list(frames), **profile_fields)
    return CoverageCheck(profile, text, transcript or text, language)


@pytest.mark.parametrize(("text", "language"), [(TEXT, "en"), (CHINESE_TEXT, "zh")])
def test_clip_at_an_ordinary_rate_has_no_excerpts(text, language):
    check = create_check(range(100, 170), text, language=language)
    assert (check.list_parts(), check.list_crops(), check.find_noise()) == ([], [], "")


def test_parts_meet_at_the_repeats_or_else_in_the_longest_central_pause():
    frames = [*range(5), *range(50, 110), *range(119, 200)]
    assert create_check(frames).list_parts() == [Excerpt(0, 114), Excerpt(114, None)]
    check = create_check(frames, repeat_frames=[80, 140])
    assert check.list_parts() == [Excerpt(0, 80), Excerpt(80, 140), Excerpt(140, None)]


def test_crops_remove_speech_and_not_padding():
    crops = create_check(range(200, 350)).list_crops()
    assert crops == [Excerpt(0, 350 - 47), Excerpt(200 + 47, None)]  # 47 frames are 1.5 s.
    # A much longer clip is also cropped to 29 / 13 + 1.5 s, which are 117 frames.
    assert create_check(range(400)).list_crops()[2:] == [Excerpt(0, 117), Excerpt(400 - 117, None)]
    assert create_check(range(50), "No.").list_crops() == []


@pytest.mark.parametrize(
    ("text", "halves", "is_repeat"),
    [
        (TEXT, (TEXT, TEXT), True),
        (TEXT, (TEXT, "to next week."), True),
        (TEXT, ("They moved the meeting", "the meeting to next week."), True),
        (TEXT, ("They moved the", "meeting to next week."), False),
        (TEXT, ("They moved the meeting", "meeting to next week."), False),
        (TEXT, ("They moved the meeting to next", "Thank you for watching the new week."), False),
        ("Yes.", ("Yes.", "Yes."), True),
        ("No.", ("No.", "Oh."), False),
        ("We did it well. We did it well.", ("We did it well.", "We did it well."), False),
        (CHINESE_TEXT, (CHINESE_TEXT, "下个星期"), True),
        (CHINESE_TEXT, ("他们把会议改", "改到了下个星期"), False),
    ],
)
def test_repeat_needs_a_phrase_in_both_halves(text, halves, is_repeat):
    language = "en" if text.isascii() else "zh"
    check = create_check(range(200), text, language=language, repeat_frames=[100])
    expected = "the clip repeats itself at 3.2 s, which the transcript omits" if is_repeat else ""
    assert check.find_omitted_repeat(list(halves)) == expected


def test_extra_speech_needs_a_crop_with_the_whole_text():
    check = create_check(range(150))
    assert check.find_extra_speech(["They moved the meeting to next", "to next week"]) == ""
    assert "without the last 1.5 s" in check.find_extra_speech([f"{TEXT} They mo", "next week"])
    assert "without the first 1.5 s" in check.find_extra_speech(["", TEXT])


def test_tag_or_stretched_word_allows_more_noise():
    assert "3.0 s of noise" in create_check(range(60), noise_seconds=3).find_noise()
    for text in (f"[laughs] {TEXT}", f"Aaah! {TEXT}"):
        assert not create_check(range(60), text, noise_seconds=3).find_noise()
        assert create_check(range(60), text, noise_seconds=5).find_noise()


def test_short_phrase_that_the_transcript_merges_is_a_repeat():
    check = create_check(range(60), "Get out. Get out.", "Get out.", repeat_frames=[30])
    assert check.find_omitted_repeat(["Get out.", "Get out."])
