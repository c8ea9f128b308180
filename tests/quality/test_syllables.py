import pytest

from ttsgauge.quality.syllables import count_syllables

pytestmark = pytest.mark.slow  # The grammars and the dictionary take a second to load.


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Don’t touch the orange.", "en", 5),
        ("It's gonna rain.", "en", 4),
        ("It costs $25, Dr. Smith.", "en", 10),
        ("[laughs] The zorblat snarped sooooo well", "en", 6),
        ("...", "en", 0),
        ("我有25个苹果。", "zh", 8),
        ("請打開 window", "zh", 5),
    ],
)
def test_counts_spoken_syllables(text, language, expected):
    assert count_syllables(text, language) == expected
