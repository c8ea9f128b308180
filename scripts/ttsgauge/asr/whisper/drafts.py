"""Guess a beam's next tokens from the expected text, for speculative decoding.

The decoder computes the steps after all guessed tokens at once, and keeps a step only if every
guess before it was Whisper's own choice. So a draft changes the number of calls, and not the text.
"""

# A position in the draft is recognized by at most this many preceding tokens.
MATCH_LENGTH = 3


def guess_next_tokens(draft: list[int], text_tokens: list[int], max_count: int) -> list[int]:
    """Return up to `max_count` tokens of `draft`, from the position that `text_tokens` reached.

    That is the one after the longest match of their suffix, and the nearest to their length.
    """

    def rank_position(index: int) -> tuple[int, int]:
        match_length = 0
        while match_length < min(MATCH_LENGTH, index, len(text_tokens)):
            if draft[index - 1 - match_length] != text_tokens[-1 - match_length]:
                break
            match_length += 1
        return match_length, -abs(index - len(text_tokens))

    suffix = text_tokens[-1:]
    matches = [index + 1 for index, token in enumerate(draft) if token in suffix]
    start = max(matches, key=rank_position, default=len(text_tokens))
    return draft[start : start + max_count]
