import pytest

from ttsgauge.asr.whisper.drafts import guess_next_tokens

DRAFT = ["the", "cat", "saw", "the", "dog", "and", "the", "cat", "ran"]


@pytest.mark.parametrize(
    ("decoded_text", "expected"),
    [
        ("", "the cat"),
        ("the cat", "saw the"),
        ("the cat saw the", "dog and"),
        ("the hat", "saw the"),  # a substitution
        ("um well the cat saw", "the dog"),  # insertions
        ("dog and the cat", "ran"),  # The longer match counts more than the nearer one.
        ("the cat saw the dog and the cat ran", ""),
        ("a b c d e f g h i j k", ""),
    ],
)
def test_guess_continues_the_draft_where_the_decoded_text_ends(decoded_text, expected):
    assert guess_next_tokens(DRAFT, decoded_text.split(), 2) == expected.split()
