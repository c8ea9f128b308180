import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.paths import SHARED_DIRECTORY
from ttsgauge.asr.cer import compute_cer, compute_plain_cer, is_ending_missing


@pytest.mark.parametrize(
    ("language", "reference", "transcript"),
    [
        ("en", "It's eleven o'clock.", " it’s 11 O’Clock"),
        ("en", "It's eleven o'clock.", "It's 11:00."),
        ("en", "Come at nine a.m.", "Come at 9:00 AM"),
        ("en", "A well-known colour", "a well known color!"),
        ("en", "Fifty dollars, or twenty-five percent", "$50 or 25%"),
        ("en", "Tom (the elder) & I", "Tom, the elder, and I"),
        ("en", "Ｃａｆé", "cafe"),
        ("en", "OK: one, two, three, go!", "Okay, 1, 2, 3, go"),
        ("en", "Stop if x<y and c>d.", "Stop if x is less than y and c is greater than d."),
        ("en", 'Stop<break time="1s"/>now <long pause> please.', "Stop now, please."),
        ("zh", "十点零五分出发，十一点半到", "10:05出发，11:30到"),
        ("zh", "我们看着这个干净的房间。", "我們看著這個乾淨的房間"),
        ("zh", "我有两个苹果，二十五元。", "我有2个苹果 25元"),
        ("zh", "二〇二四年涨了百分之五十", "2024年涨了50%"),
        ("zh", "请拨打一二三四五", "请拨打12345"),
        ("zh", "一共一千元", "一共1,000元"),
        ("zh", "十点三十出发", "10:30出发"),
        ("zh", "打开ＷｉＦｉ！", "打开 wifi"),
    ],
)
def test_cer_is_zero_for_equivalent_spellings(language, reference, transcript):
    assert compute_cer(reference, transcript, language) == 0


@pytest.mark.parametrize(
    ("language", "reference", "transcript", "expected"),
    [
        ("en", "kitten", "sitting", 3 / 6),
        ("en", "The red cat.", "The red", 3 / 9),
        ("en", "go", "", 1),
        ("en", "I see it", "Uh, I um see it", 4 / 6),
        ("en", "She counted, three hundred and twenty-seven", "She counted", 26 / 36),
        ("en", "go", "go go go", 2),
        ("en", "Tom (the elder) left", "Tom left", 8 / 15),
        ("zh", "今天天气很好。", "今天天汽好", 1 / 6),
        ("zh", "今天天气很好。", "今天天七好", 2 / 6),
        ("zh", "开notification", "关notification", 1 / 3),
        ("en", "fifty", "fifteen", 7 / 5),
        ("zh", "我有三个", "我有4个", 1 / 4),
        ("en", "...", "anything", None),
    ],
)
def test_cer_is_edits_per_reference_character(language, reference, transcript, expected):
    assert compute_cer(reference, transcript, language) == expected


EQUIVALENT_READINGS = """
en | Take 250 mg at 40 km/h | take two hundred fifty milligrams at forty kilometers per hour
en | A 9 kg, 30 m² tent | a nine kilogram, thirty square meter tent
en | Due 2031-07-04 | due July 4th, 2031
en | Due 2031-07-04 | due the fourth of July twenty thirty-one
en | On 3 Oct. | on October third
en | By 28.02.2031 | by the 28th of February 2031
en | It is $6/person | it is six dollars per person
en | In the 1970s | in the nineteen seventies
en | At 16:45 | at quarter to five
en | At 6:20 p.m. | at 6.20pm
en | It is €7.25 | it is seven euros twenty-five
en | It is $0.80 | it is 80 cents
en | A $40k car | a $40,000 car
en | 2,500,000 trees | 2.5 million trees
en | Add 2½ tsp | add two and a half teaspoons
en | 9 - 3 × 2 = 3 | nine minus three times two equals three
en | Gate #7, -4°F | gate number seven, negative four degrees Fahrenheit
en | Dial 555-0177 | dial 5550177
en | Dial 555-0177 | dial triple five oh one double seven
en | Dr. Roe of Pine Dr. | Doctor Roe of Pine Drive
en | George VI, Act III | George the Sixth, act 3
en | Whyyyy so cooool | why so cool
en | (sobbing) *slams door* Go <b>now</b> [pause] | go now
en | I dont, youre late | I do not, you're late
en | Their knight ate | they're night 8
zh | 重3kg，长5km | 重三公斤长五千米
zh | 限速80km/h | 限速每小时八十公里
zh | 2031-07-04出发 | 二零三一年七月四号出发
zh | 等了20年，到1998年 | 等了二十年到一九九八年
zh | 售价¥6.80 | 售价六块八
zh | 共2.5万人 | 共25000人
zh | 4月-6月，-3℃ | 四月到六月零下三度
zh | 8÷2=4，比分1:0 | 八除以二等于四比分一比零
zh | 拨打119 | 拨打幺幺九
zh | 等一会儿，有点儿冷 | 等一会有点冷
zh | 她慢慢地做 | 他慢慢的坐
zh | （大笑）好[cough]的<break/> | 好的
zh | 救命啊啊啊啊 | 救命啊
zh | 用PowerPoint做 | 用 power point 做
zh | 是么 | 是麼
zh | 今年GDP-2% | 今年GDP负百分之二
"""
WRONG_READINGS = """
en | It weighs 9 kg | it weighs 9 km
en | It weighs 9 mg | it weighs nine kilograms
en | We counted 4270 | we counted 4370
en | We saw 16 birds | we saw 60 birds
en | It is 4.05 | it is 4.5
en | It is 6.5 | it is 65
en | Pages 4-7 | pages 47
en | Add 1/4 cup | add 14 cup
en | It is -3°C | it is 3°C
en | It is $30 | it is €30
en | The bus leaves at 6:35 a.m. | the bus leaves at 6:35 p.m.
en | Sent on June 9, 2031 | sent on July 9, 2031
en | The lake froze at -27°F | the lake froze at 27°F
zh | 昨晚是-23℃ | 昨晚是23℃
zh | 水温有38℃ | 水温有38℉
zh | 这本书售价35元 | 这本书售价35美元
zh | 8×9=72 | 8+9=72
en | George VI | George VII
en | I cant stay | I can stay
en | I can't stay | I can stay
en | Tea or milk | tea are milk
en | I *never* said it | I said it
en | Take a bag (the loud one) | take a bag
en | (sighs) Fine | sighs, fine
en | Let go | let go aaaaaaaaaaaa
zh | 一共有5020个人 | 一共有五千零二个人
zh | 现在-3度 | 现在三度
zh | 售价¥60 | 售价60美元
zh | 我要买米 | 我要卖米
zh | 一只猫 | 一只毛
zh | 幼儿来了 | 幼来了
zh | 拿把伞（蓝色的） | 拿把伞
zh | [cough]好的 | cough好的
zh | 请install它 | 请uninstall它
zh | 启用authentication | 禁用authentication
"""


def parse_cases(table):
    return [tuple(line.split(" | ")) for line in table.strip().splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize(("language", "written", "spoken"), parse_cases(EQUIVALENT_READINGS))
def test_cer_is_zero_for_a_valid_reading_in_either_direction(language, written, spoken):
    assert compute_cer(written, spoken, language) == 0
    assert compute_cer(spoken, written, language) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("language", "reference", "transcript"), parse_cases(WRONG_READINGS))
def test_a_wrong_reading_exceeds_the_default_limit(language, reference, transcript):
    assert compute_cer(reference, transcript, language) > 0.15


@pytest.mark.slow
def test_at_least_95_percent_of_the_shared_cases_are_decided_correctly():
    path = SHARED_DIRECTORY / "cases/cer_cases.csv"
    if not path.is_file():
        pytest.skip("needs ../shared/cases/cer_cases.csv")
    cases = pd.read_csv(path)
    cers = cases.apply(lambda row: compute_cer(row.reference, row.transcript, row.language), axis=1)
    assert ((cers <= 0.15) == (cases["expected"] == "pass")).mean() >= 0.95


@pytest.mark.parametrize(
    ("language", "reference", "transcript", "expected"),
    [
        ("en", "Don't buy 7 well-made hats.", "dont buy seven wellmade hats", 2 / 5),
        ("en", "Go on", "go on and on", 1),
        ("zh", "她买了3个，WiFi。", "他買了三個 wifi", 4 / 9),
        ("zh", "效果显著", "效果显著", 0),
        ("en", "?!", "anything", None),
    ],
)
def test_plain_cer_normalizes_only_punctuation_case_and_script(
    language, reference, transcript, expected
):
    assert compute_plain_cer(reference, transcript, language) == expected


FRAGMENTS = [
    *"aO '.,:-/%$£¥°½²()[]<>*0001259一百两點儿万，\ud800",
    *("kg", "IV", "May ", "pm", "th", "hundred ", "ooo", "1990"),
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=15).map("".join)


@pytest.mark.slow
@settings(deadline=None, derandomize=True)
@given(TEXTS, TEXTS, st.sampled_from(["en", "zh"]))
def test_any_text_has_a_cer_which_is_zero_against_itself(text, other_text, language):
    assert compute_cer(text, text, language) in (0, None)
    assert (compute_cer(text, other_text, language) or 0) >= 0


@pytest.mark.slow
@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.integers(2, 10**7), st.integers(1, 10**4), st.sampled_from(["en", "zh"]))
def test_different_numbers_never_have_a_cer_of_zero(number, difference, language):
    assert compute_cer(f"{number:,}", f"{number + difference:,}", language) > 0


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("fragment", ["7", "1.", "([*<", "ooo", "儿"])
def test_a_long_repetitive_text_is_compared(fragment, language):
    reference = f"go {fragment * 400} on and on"
    assert compute_cer(reference, "no", language) > 0.5
    assert is_ending_missing(reference, "go", language)


@pytest.mark.parametrize(
    ("spoken_price", "is_correct"),
    [
        ("dollar 1286.5", True),
        ("1286.5 dollars", True),
        ("dollar 1268.5", False),
        ("euro 1286.5", False),
    ],
)
def test_price_may_be_a_decimal_before_or_after_its_currency(spoken_price, is_correct):
    cer = compute_cer("Pay $1,286.50 by Friday.", f"Pay {spoken_price} by Friday.", "en")
    assert cer == 0 if is_correct else cer > 0.15
