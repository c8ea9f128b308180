"""Headless Chromium takes the listening test from a file, and its answers reach the table."""

import json
import random
import shutil

import pytest

from tests.support.browser import open_browser_page
from tests.support.helpers import StudyDirectory, parse_started_jobs, read_rows, write_rows
from tests.support.listening import ListeningFixture
from ttsgauge.intensity.listening.answers import normalize_listener

pytestmark = pytest.mark.slow

# Playback is real, at 16 times the speed and with no gaps. `played` lists the started clips.
FAST_PLAYBACK_SCRIPT = """
window.played = [];
const originalPlay = HTMLMediaElement.prototype.play, originalSetTimeout = setTimeout;
HTMLMediaElement.prototype.play = function () {
  played.push(this.src.match(/(\\w+)\\.wav$/)[1]);
  this.playbackRate = window.rate ?? 16;
  return originalPlay.call(this);
};
window.setTimeout = (action, delay, ...rest) => originalSetTimeout(action, 0, ...rest);
"""


def start_session(page, listener):
    page.locator("#listener").wait_for()
    page.keyboard.type(listener)
    page.keyboard.press("Enter")


def submit_correct_answer(page, key):
    """Choose the higher tier of the two clips that were played."""
    page.wait_for_function("!document.querySelector('.choose').disabled")
    first_clip, second_clip = page.evaluate("played.slice(-2)")
    pairs = [*key.checks, *(pair for part in key.parts for pair in part)]
    assert ("beep" in page.inner_text("#question")) == (first_clip not in key.clips)
    page.keyboard.press("ArrowRight" if (first_clip, second_clip) in pairs else "ArrowLeft")


def test_answers_appear_in_the_table_until_their_file_is_deleted(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    key = fixture.build_page()
    copied_page = shutil.copytree(fixture.page.parent, tmp_path / "给 you #1") / "index.html"
    study = StudyDirectory(
        tmp_path / "my study",
        systems={"alpha": {"manifest": str(write_rows(tmp_path / "manifest.csv", fixture.rows))}},
        listening={"keys": str(fixture.key_directory)},
    )
    with open_browser_page() as page:
        page.add_init_script(FAST_PLAYBACK_SCRIPT)
        page.goto(copied_page.as_uri())
        start_session(page, "李 1")
        for _ in range(4):
            submit_correct_answer(page, key)
        page.reload()
        page.get_by_text("I am listener 李 1").click()
        assert page.inner_text("#count") == "5 / 11"
        page.keyboard.press("Space")
        with page.expect_download() as download:
            for _ in range(7):
                submit_correct_answer(page, key)
        answer_file = study.path / "listening_answers" / download.value.suggested_filename
        download.value.save_as(answer_file)
        page.reload()
        page.get_by_text("I am listener 李 1").click()
        assert page.inner_text("#file") == answer_file.name

    study.run_snakemake("listening_test", "results/eit_table.md")
    assert (study.results / "listening" / "index.html").read_bytes() == copied_page.read_bytes()
    assert "| alpha | 1† | 1.00 / 1.00 / 1.00 | 1.00 [0.21, 1.00] n=3 |" in study.read_table()
    assert read_rows(study.results / "listening_files.csv")[0]["listener"] == "李 1"

    answer_file.unlink()
    assert parse_started_jobs(study.run_snakemake("results/eit_table.md")) == {("write_table", "")}
    assert "## Listening test" not in study.read_table()
    assert not list(study.results.glob("listening_*.csv"))


def test_page_assigns_part_and_order_and_requires_playback_of_both_clips(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=5)
    key = fixture.build_page(max_pairs=8, language="zh")
    with open_browser_page() as page:
        page.add_init_script(FAST_PLAYBACK_SCRIPT)
        page.goto(fixture.page.as_uri())
        assert page.title() == "听辨测试"
        page.evaluate("window.rate = 0.0625")
        orders = {}
        for listener in ("1", "2", "L03"):
            start_session(page, listener)
            orders[listener] = page.evaluate("session.questions.map(question => question.clips)")
            page.click("#leave")
        for listener, part in (("1", 0), ("2", 1), ("L03", 0)):
            expected = key.parts[part] + key.checks
            assert sorted(map(sorted, orders[listener])) == sorted(map(sorted, expected))
        assert list(map(sorted, orders["1"])) != list(map(sorted, orders["L03"]))
        assert {
            first_clip < second_clip
            for order in orders.values()
            for first_clip, second_clip in order
        } == {
            True,
            False,
        }

        start_session(page, "1")
        page.get_by_text("我是听众 1").click()
        assert page.evaluate("session.questions.map(question => question.clips)") == orders["1"]
        page.wait_for_selector(".playing")
        page.evaluate("window.rate = 16")
        page.keyboard.press("2")  # This interrupts the first clip.
        page.get_by_text("已听完").wait_for()
        page.keyboard.press("ArrowLeft")
        assert page.inner_text("#count") == "1 / 16"
        page.locator(".play").first.click()
        page.locator(".choose").last.click()
        with page.expect_download() as download:
            page.click("#save-unfinished")
        (answer,) = json.loads(download.value.path().read_bytes())["answers"]
        assert [answer["first"], answer["chosen"]] == orders["1"][0]

        shutil.rmtree(fixture.page.with_name("audio"))
        page.reload()
        page.get_by_text("我是听众 1").click()
        page.click("#both")
        page.locator("#unplayable").wait_for()
        assert page.locator(".choose").first.is_disabled()


def test_shared_browser_names_the_stored_session_and_keeps_it_for_its_listener(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    key = fixture.build_page()
    with open_browser_page() as page:
        page.add_init_script(FAST_PLAYBACK_SCRIPT)
        page.goto(fixture.page.as_uri())
        start_session(page, "3")
        submit_correct_answer(page, key)
        first_session = page.evaluate("session")
        page.reload()
        assert "Listener 3 has an unfinished session" in page.inner_text("#confirm")
        assert "1 of 11 answered" in page.inner_text("#confirm")
        for key_name in ("Space", "Enter", "ArrowLeft"):
            page.keyboard.press(key_name)
        assert page.locator("#trial").is_hidden()
        assert page.evaluate("played") == []

        page.click("#someone-else")
        start_session(page, "4")
        assert page.inner_text("#identity") == "Listener 4"
        assert page.inner_text("#count") == "1 / 11"
        submit_correct_answer(page, key)
        page.click("#leave")
        start_session(page, "03")
        page.get_by_text("I am listener 3").click()
        assert page.evaluate("session") == first_session


def test_sessions_stored_under_two_spellings_both_open(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    key = fixture.build_page()
    questions = [{"clips": list(pair), "emotion": "angry"} for pair in key.parts[0]]
    answers = [
        {"first": lower_name, "second": higher_name, "chosen": higher_name, "seconds": 1.5}
        for lower_name, higher_name in key.parts[0]
    ]
    # The storage format of commit 989e649, whose page distinguished these two listeners.
    sessions = {
        listener: {"id": f"{answer_count:016x}", "listener": listener, "part": 0}
        | {"started": f"2026-12-0{answer_count}T09:00:00.000Z", "questions": questions}
        | {"answers": answers[:answer_count]}
        for listener, answer_count in (("L3", 1), ("L03", 2))
    }
    storage = {f"listener/{listener.lower()}": session for listener, session in sessions.items()}
    with open_browser_page() as page:
        page.goto(fixture.page.as_uri())
        for name, value in (storage | {"current": "L03"}).items():
            item = [f"ttsgauge/{key.test_id}/{name}", json.dumps(value)]
            page.evaluate("item => localStorage.setItem(...item)", item)
        page.reload()
        assert page.locator(".candidate button").all_inner_texts() == ["I am listener L03"]
        page.click("#someone-else")
        for listener, expected in sessions.items():
            start_session(page, "l003")
            page.get_by_text(f"I am listener {listener}").click()
            assert page.evaluate("session") == expected
            page.click("#leave")


def test_changing_listener_keeps_the_session_when_storage_is_unavailable(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    key = fixture.build_page()
    with open_browser_page() as page:
        page.add_init_script(
            FAST_PLAYBACK_SCRIPT + "Storage.prototype.setItem = () => { throw Error(); };"
        )
        page.goto(fixture.page.as_uri())
        start_session(page, "1")
        submit_correct_answer(page, key)
        page.click("#leave")
        start_session(page, "1")
        page.get_by_text("I am listener 1").click()
        assert page.inner_text("#count") == "2 / 11"


def test_page_and_scorer_normalize_listeners_identically(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    fixture.build_page()
    generator = random.Random(0)
    alphabet = "0003１０٣Llßẞsςσİıi李é\u0301-. \u3000\u200b\ufeff\x1c\x85"
    codes = ["03", " L０７ ", "100", "0", "1.03"]
    codes += ["".join(generator.choices(alphabet, k=generator.randint(1, 6))) for _ in range(2000)]
    with open_browser_page() as page:
        page.goto(fixture.page.as_uri())
        normalized_codes = page.evaluate("codes => codes.map(normalizeListener)", codes)
    assert normalized_codes[:5] == ["3", "l7", "100", "0", "1.3"]
    assert normalized_codes == [normalize_listener(code) for code in codes]


def test_small_phone_starts_each_screen_at_its_top_without_keyboard_hints(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    fixture.build_page()
    with open_browser_page(viewport={"width": 320, "height": 568}) as page:
        page.goto(fixture.page.as_uri())
        assert page.locator("#listener").bounding_box()["y"] > 400
        assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 320]
        start_session(page, "1")
        page.locator("#trial").wait_for()
        assert page.evaluate("scrollY") == 0
        assert page.locator("#language").bounding_box()["y"] < 100
        assert page.locator("kbd:visible").count() == 0
        page.click("#leave")
        assert page.evaluate("scrollY") == 0
        start_session(page, "2")
        page.set_viewport_size({"width": 1000, "height": 700})
        assert page.locator("kbd:visible").count() == 5
