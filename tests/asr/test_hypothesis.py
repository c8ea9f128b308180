import pytest

from ttsgauge.asr.hypothesis import Hypothesis

TEXT = "It's 11 o'clock."


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [
        (Hypothesis(TEXT), False),
        (Hypothesis(TEXT, alternatives=["it's eleven o'clock"]), False),
        (Hypothesis(TEXT, alternatives=["It's a lemon o'clock"]), True),
        (Hypothesis(TEXT, prefixes=["It's 11."]), True),
        (Hypothesis(TEXT, alternatives=["it's 11 o'clock", "It's eleven o'clock"]), False),
        (Hypothesis(TEXT, alternatives=["I, it's 11 o'clock.", "It's 11 o'clocks"]), True),
        (
            Hypothesis("Zork, it's 11 o'clock, zork.", alternatives=["Zo, it's 11 o'clock, zork."]),
            False,
        ),
        (
            Hypothesis(
                "Zork, it's 11 o'clock, zork.",
                alternatives=["Z, it's 11 o'clock, zork.", "Zork, it's 11 o'clock, z."],
            ),
            True,
        ),
        (Hypothesis(TEXT, is_complete=False), True),
        (Hypothesis(TEXT, alternatives=["I, it's 11 o'clock."]), False),  # CER 0 or 1/16
        (Hypothesis("It's 11.", alternatives=["It's."]), False),
        (Hypothesis("It's 11."), False),
        (Hypothesis("Thank you.", alternatives=["Bye.", ""]), False),
        (Hypothesis("Thank you.", alternatives=[TEXT]), True),
    ],
)
def test_is_borderline_if_an_alternative_could_change_the_decision(hypothesis, expected):
    assert hypothesis.is_borderline("It's eleven o'clock.", "en") == expected
    assert Hypothesis.from_bytes(hypothesis.to_bytes()) == hypothesis


def test_long_text_is_borderline_only_if_its_low_margin_steps_add_up_or_hide_its_ending():
    text = "Please present your receipt by noon, " * 5 + "and we refund it today."

    def is_borderline(*alternatives, prefixes=()):
        return Hypothesis(text, True, list(alternatives), list(prefixes)).is_borderline(text, "en")

    # Each of these adds 7 edits, or 0.04.
    first, second, third = (text.replace("receipt", letter * 7, 1) for letter in "xyz")
    assert not is_borderline(first, second)
    assert not is_borderline(first, second, second.lower())
    assert is_borderline(first, second, third)
    assert is_borderline(text.removesuffix(" refund it today."))
    assert is_borderline(prefixes=[text.removesuffix(" today.")])


def test_serialization_keeps_the_keys_of_existing_caches():
    serialized_bytes = (
        '{"text": "好的", "settled": false, "rivals": ["号的"], "shorter": ["好"]}'.encode()
    )
    hypothesis = Hypothesis("好的", is_complete=False, alternatives=["号的"], prefixes=["好"])
    assert Hypothesis.from_bytes(serialized_bytes) == hypothesis
    assert hypothesis.to_bytes() == serialized_bytes


def test_strips_a_hallucinated_completion_only_if_that_raises_the_cer():
    hypothesis = Hypothesis(TEXT, prefixes=["It's 11."])
    assert hypothesis.strip_hallucinated_completion("It's eleven o'clock", "en") == "It's 11."
    assert hypothesis.strip_hallucinated_completion("It's eleven", "en") == TEXT
