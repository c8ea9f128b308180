"""Sentences and helpers for the tests of speech recognition."""

TEXTS = ["There is a small box outside the door.", "They moved the meeting to next week."]


def get_hypothesis_texts(hypotheses):
    return [hypothesis.text for hypothesis in hypotheses]
