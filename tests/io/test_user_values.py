"""Numbers as users type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.io.user_values import parse_number


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(".,"))
def test_number_is_parsed_exactly_or_rejected(number, separator):
    text = repr(number).replace(".", separator)
    if separator == "," and 1 <= abs(number) < 1000 and len(text.partition(",")[2]) == 3:
        with pytest.raises(ValueError, match="two ways"):
            parse_number(text)
    else:
        assert parse_number(f"\u3000{text} ") == number
