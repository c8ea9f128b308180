"""Listing a directory, and saving its manifest."""

import pytest

from ttsgauge import find_clips
from ttsgauge.core.errors import UserError
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import track_files, write_atomically
from ttsgauge.intensity.discovery.files import list_audio_files
from ttsgauge.intensity.discovery.manifest import get_study_name
from ttsgauge.intensity.manifest import read_manifest

PATTERN = "{system}/{emotion}_{knob}.wav"


@pytest.mark.parametrize("output_name", [".", "out"])
def test_listing_follows_links_but_skips_loops_hidden_files_and_results(create_files, output_name):
    directory = create_files(["a/s10.wav", "a/s2.WAV", "a/._s2.wav", "__MACOSX/b.wav", "a/x.png"])
    create_files(["c\u200b.wav", "c.pcm", "d.sph"])
    (directory / "a" / "loop").symlink_to(directory)
    (directory / "parent").symlink_to(directory.parent)
    (directory / "self").symlink_to("self")
    (directory / "b").symlink_to("a")
    with track_files(FileRecord(directory / output_name)):
        write_atomically(directory / output_name / "samples" / "copy.wav", b"")
    files = list_audio_files(directory)
    assert files.paths == ["a/s2.WAV", "a/s10.wav", "b/s2.WAV", "b/s10.wav", "d.sph"]
    assert sorted(map(sorted, files.skipped.values())) == [
        ["'c\\u200b.wav'"],
        ["a/._s2.wav", "b/._s2.wav"],
        ["a/loop/", "b/loop/", "parent/"],
        ["c.pcm"],
    ]


def test_saved_manifest_is_read_back_and_has_no_formula(build_manifest, tmp_path):
    paths = [f"=a, b/sad_{knob}.wav" for knob in (-1, 0, 0.5, 2)]
    path = build_manifest(paths, PATTERN, texts='-他说："好"\n').write_file(tmp_path / "out")
    [clips] = read_manifest(path, "en", needs_text=True).values()
    assert {clip.file: clip.knob for clip in clips} == {
        f"{tmp_path}/clips/=a, b/sad_{knob}.wav": knob for knob in (-1, 0, 0.5, 2)
    }
    assert {(clip.system, clip.text, clip.language) for clip in clips} == {
        ("=a, b", '-他说："好"', "zh")
    }
    assert '," =a, b",' in path.read_text()
    assert (get_study_name(path), get_study_name(tmp_path / "run 1.csv")) == ("clips", "run 1")


def test_manifest_is_replaced_only_while_unedited(build_manifest, tmp_path):
    build_manifest(["a/sad_1.wav"], PATTERN).write_file(tmp_path)
    manifest = build_manifest(["a/sad_2.wav"], PATTERN)
    path = manifest.write_file(tmp_path)
    edited_text = path.read_text().replace(",sad,", ",angry,")
    assert edited_text.count("angry") == 2
    path.write_text(edited_text)
    with pytest.raises(UserError, match="was edited"):
        manifest.write_file(tmp_path)
    assert path.read_text() == edited_text


def test_api_returns_the_rows_and_warns_of_what_it_skips_or_cannot_compare(create_files):
    directory = create_files(["a/sad_1.wav", "a/sad_2.wav", "a/calm_1.wav", "x.wav"])
    with pytest.warns(UserWarning, match=r"(?s)Skipped x.wav.*a/calm_1.wav.*emotions calm"):
        clips = find_clips(directory, PATTERN)
    assert clips[["emotion", "knob"]].values.tolist() == [["calm", "1"], ["sad", "1"], ["sad", "2"]]
