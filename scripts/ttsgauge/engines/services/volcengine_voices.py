"""The model and the supported emotions of a Volcengine voice, derived from its name."""

# The service's labels, where they differ from ours.
EMOTION_LABELS = {"surprise": "surprised", "disgust": "hate"}

_CHINESE_EMOTIONS = "angry happy sad surprise fear disgust excited coldness"
_ENGLISH_EMOTIONS = "angry happy excited"  # without their speaking styles, which are not emotions
_EMOTIONS_BY_VOICE = {
    "zh_female_gaolengyujie_emo_v2": _CHINESE_EMOTIONS,
    "zh_female_linjuayi_emo_v2": "angry surprise coldness depressed",
    "zh_female_meilinvyou_emo_v2": "sad fear",
    "zh_female_roumeinvyou_emo_v2": _CHINESE_EMOTIONS,
    "zh_female_shuangkuaisisi_emo_v2": "angry happy sad surprise excited coldness",
    "zh_female_tianxinxiaomei_emo_v2": "sad fear disgust",
    "zh_male_aojiaobazong_emo_v2": "angry happy disgust",
    "zh_male_beijingxiaoye_emo_v2": "angry surprise fear excited coldness",
    "zh_male_guangzhoudege_emo": "angry fear",
    "zh_male_jingqiangkanye_emo": "angry happy surprise disgust",
    "zh_male_junlangnanyou_emo_v2": "angry happy sad surprise fear",
    "zh_male_lengkugege_emo_v2": "angry happy sad fear disgust coldness depressed",
    "zh_male_ruyayichen_emo_v2": "angry happy sad fear excited coldness",
    "zh_male_shenyeboke_emo_v2": f"{_CHINESE_EMOTIONS} depressed",
    "zh_male_yangguangqingnian_emo_v2": "angry happy sad fear excited coldness",
    "zh_male_yourougongzi_emo_v2": "angry happy fear disgust excited depressed",
    "en_female_candice_emo_v2": _ENGLISH_EMOTIONS,
    "en_female_nadia_tips_emo_v2": f"{_ENGLISH_EMOTIONS} sad",
    "en_female_skye_emo_v2": f"{_ENGLISH_EMOTIONS} sad",
    "en_male_corey_emo_v2": f"{_ENGLISH_EMOTIONS} sad",
    "en_male_glen_emo_v2": f"{_ENGLISH_EMOTIONS} sad",
    "en_male_sylus_emo_v2": f"{_ENGLISH_EMOTIONS} sad",
}

TTS_1, TTS_2 = "seed-tts-1.0", "seed-tts-2.0"
# Resources that serve the same voices, and differ in how they are billed.
MODEL_BY_RESOURCE = {TTS_2: TTS_2} | dict.fromkeys(
    (TTS_1, "seed-tts-1.0-concurr", "volc.service_type.10029", "volc.service_type.10048"), TTS_1
)


def infer_model(voice: str) -> str | None:
    """Return TTS_1 or TTS_2 from the suffix of `voice`, or None for an unknown suffix."""
    if voice.endswith(("_mars_bigtts", "_moon_bigtts")):
        return TTS_1
    return TTS_2 if voice.endswith("_uranus_bigtts") else None


def list_emotions(voice: str) -> list[str] | None:
    """List the emotions that `voice` supports, or return None if they are unknown."""
    if emotions := _EMOTIONS_BY_VOICE.get(voice.removesuffix("_mars_bigtts")):
        return emotions.split()
    return [] if infer_model(voice) and "_emo_" not in voice else None
