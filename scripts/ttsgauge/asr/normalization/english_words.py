"""Readings of English words: spelling variants, contractions and abbreviations."""

import importlib.util
import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import metadata
from typing import cast

from ttsgauge.asr.normalization.lattice import Choice, Lattice
from ttsgauge.asr.normalization.verbalizer import parse_name_table

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
# Neither wetext nor Whisper's normalizer expands these, or not in every sense.
_ABBREVIATIONS = parse_name_table(
    """
    st=street dr=drive ave=avenue rd=road blvd=boulevard ln=lane ct=court hwy=highway pl=place
    expy=expressway pkwy=parkway sq=square ste=suite apt=apartment bldg=building rm=room fl=floor
    mt=mount ft=fort/feet/featuring n=north s=south e=east w=west/with ne=northeast nw=northwest
    se=southeast sw=southwest mrs=misses/missis ms=miss/miz sgt=sergeant maj=major cpl=corporal
    adm=admiral cmdr=commander fr=father mme=madame inc=incorporated ltd=limited co=company
    corp=corporation bros=brothers dept=department univ=university assn=association govt=government
    intl=international mgr=manager etc=et_cetera vs=versus v=versus/version eg=for_example
    ie=that_is aka=also_known_as asap=as_soon_as_possible approx=approximately
    fyi=for_your_information btw=by_the_way pls=please thx=thanks misc=miscellaneous
    est=established/estimated min=minimum/minutes max=maximum avg=average vol=volume ch=chapter
    chap=chapter fig=figure p=page pp=pages pg=page sec=section/seconds ed=edition tel=telephone
    ext=extension appt=appointment attn=attention qty=quantity ref=reference acct=account amt=amount
    info=information temp=temperature xmas=christmas mon=monday tue=tuesday tues=tuesday
    wed=wednesday thu=thursday thur=thursday thurs=thursday fri=friday sat=saturday sun=sunday
    sept=september alright=all_right til=until/till till=until cause=because em=them oh=zero
    o=oh/zero nought=zero
    """
) | {month[:3]: [month] for month in MONTHS}
# Without its apostrophe, such a contraction would be one letter from the affirmative.
_NEGATION = re.compile(
    r"(ai|are|ca|could|did|do|does|had|has|have|is|must|need|should|was|were|wo|would)nt"
)
_CONTRACTION = re.compile(
    r"(i|you|he|she|it|we|they|that|there|here|what|who|where|how|let|[cw]ould|should)"
    r"(m|re|s|ve|ll|d)"
)
_OTHER_AUXILIARIES = {"s": "has", "d": "had", "ll": "shall"}


@lru_cache(maxsize=16384)
def read_word(written: str) -> Lattice:
    """Return the readings of a word, whose default is that of Whisper's normalizer."""
    word = written.lower()
    letters = word.replace("'", "")
    if negation := _NEGATION.fullmatch(word):
        word = f"{negation[1]}n't"
    normalize = _load_whisper_normalizer()
    default = "okay" if word == "ok" else normalize(word).strip() or letters
    options = [default, letters, *_ABBREVIATIONS.get(letters, ())]
    if contraction := _CONTRACTION.fullmatch(letters) or re.fullmatch(r"(\w+)'(s|d)", word):
        stem, suffix = contraction.groups()
        options.append(normalize(f"{stem}'{suffix}").strip())
        if suffix in _OTHER_AUXILIARIES:
            options.append(f"{stem} {_OTHER_AUXILIARIES[suffix]}")
    if word.endswith("in"):  # goin'
        options.append(f"{letters}g")
    return Choice(*dict.fromkeys(options))


@cache
def _load_whisper_normalizer() -> Callable[[str], str]:
    # It is imported as a separate package, because importing whisper would import torch.
    path = metadata.distribution("openai-whisper").locate_file("whisper/normalizers/__init__.py")
    spec = importlib.util.spec_from_file_location("whisper_normalizers", str(path))
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    normalizer = importlib.import_module(f"{spec.name}.english").EnglishTextNormalizer()
    normalizer.ignore_patterns = "(?!)"  # The default deletes "uh" and "um", which are insertions.
    normalizer.standardize_numbers = str  # The default writes number words as digits.
    return cast(Callable[[str], str], normalizer)
