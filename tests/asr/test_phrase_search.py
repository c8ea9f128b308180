import pytest

from ttsgauge.asr.phrase_search import contains_spoken_phrase


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "phrase", "is_expected"),
    [
        ("It leaves at twelve, from platform two.", "12", True),
        ("It leaves at 12.", "twelve", True),
        ("That is $25, please.", "twenty-five dollars", True),
        ("We open at nine thirty.", "9:30", True),
        ("Ask Dr. Smith on May 3rd.", "doctor Smith", True),
        ("Yes, Paris. France, I mean.", "Paris, France", True),
        ("Send an e-mail.", "email", True),
        ("It leaves at twenty.", "12", False),
        ("Go to the network desk.", "2", False),
        ("It often rains.", "10", False),
        ("It costs 120.", "twelve", False),
        ("Anything.", "?", False),
        ("火车十二点出发", "12点", True),
        ("火車12點出發", "十二点出发", True),
        ("火车二十点出发", "12点", False),
    ],
)
def test_matches_whole_words_in_any_spelling(text, phrase, is_expected):
    assert contains_spoken_phrase(text, phrase) is is_expected
