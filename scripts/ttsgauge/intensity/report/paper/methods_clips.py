"""The details of the methods on the clips: their systems, their synthesis and the gate."""

import re
from collections.abc import Iterator

import pandas as pd

from ttsgauge.asr.hypothesis import FULL_PASS, QUICK_PASS, SHORTENED_FULL_PASS, SPLIT_PASS
from ttsgauge.core.labels import LANGUAGE_NAMES, NEUTRAL, SINGLE_TIER, TIERS
from ttsgauge.core.progress import format_count
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clips import FAILED, GATED, OK
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import SystemDescription
from ttsgauge.intensity.report.paper.phrases import group_by_description, join_with_and
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.rendering.document import Inline, join_inline, render_plain_text
from ttsgauge.rendering.formatting import format_names_by_language


def describe_systems(report_data: IntensityReportData) -> Iterator[Inline]:
    study = report_data.study
    tested_clips = {
        system: select_tested_clips(clips)
        for system, clips in report_data.results.clips_by_system.items()
    }

    def join_systems(systems: list[str]) -> Inline:
        return "Each system" if len(systems) == len(tested_clips) > 1 else join_with_and(systems)

    test_sets = {system: _describe_test_set(clips) for system, clips in tested_clips.items()}
    for test_set, systems in group_by_description(test_sets):
        each = t" each" if 1 < len(systems) < len(tested_clips) else t""
        yield t"{join_systems(systems)}{each} had {test_set}."
    tiers = {
        system: _describe_tiers(clips, study.get_system(system))
        for system, clips in tested_clips.items()
        if len(clips)
    }
    # The summary names the three tiers, so a system without knob values or wordings adds nothing.
    if clauses := [
        t"{join_with_and(systems)} ({text})"
        for text, systems in group_by_description(tiers)
        if render_plain_text(text) != ", ".join(TIERS)
    ]:
        yield t"The tiers were set as follows, from weak to strong: {join_inline('; ', clauses)}."
    yield from _describe_synthesis(report_data)
    if unmeasured_systems := [system["system"] for system in study.unmeasured]:
        verb = "was" if len(unmeasured_systems) == 1 else "were"
        yield t"{join_with_and(unmeasured_systems)} {verb} not run."


def describe_caveats(report_data: IntensityReportData) -> Iterator[Inline]:
    """Yield each system's caveat, with the sentences that its whole entry shares only once."""
    entries: dict[str, dict[str, list[str]]] = {}
    for system in report_data.results.clips_by_system:
        description = report_data.study.get_system(system)
        sentences = re.split(r"(?<=\.) (?=[A-Z])", description.caveat)
        entries.setdefault(description.entry or system, {})[system] = sentences
    caveats = {}
    for entry, sentences_by_system in entries.items():
        first_sentences, *others = sentences_by_system.values()
        shared = [text for text in first_sentences if all(text in other for other in others)]
        caveats[entry] = " ".join(shared)
        for system, sentences in sentences_by_system.items():
            caveats.setdefault(system, " ".join(text for text in sentences if text not in shared))
    for caveat, names in group_by_description(caveats):
        if render_plain_text(caveat).startswith(f"{', '.join(names)} "):
            yield caveat
        elif caveat:
            yield t"{join_with_and(names)}: {caveat}"


def _describe_test_set(clips: ArrayTable) -> Inline:
    if not clips:
        return "no emotional clip at any tier"
    size_text = format_count(len(clips), "clip")
    sentences = zip(clips["language"], clips["sentence"], strict=True)
    if sentence_count := len({key for key in sentences if key[1]}):
        size_text += f" of {format_count(sentence_count, 'sentence')}"
    speaker_count = len(set(clips["speaker"]) - {""})
    if speaker_count > 1:
        size_text += f" by {speaker_count} speakers"
    languages = join_with_and(LANGUAGE_NAMES[code] for code in dict.fromkeys(clips["language"]))
    return t"{size_text} in {languages}, for {join_with_and(dict.fromkeys(clips['emotion']))}"


def _describe_tiers(clips: ArrayTable, description: SystemDescription) -> Inline:
    """Name the knob values or wordings of the tiers if they have any, or else the tiers."""
    tiers = [tier for tier in (*TIERS, SINGLE_TIER) if (clips["tier"] == tier).any()]
    knobs, wordings = (
        [pd.unique(clips[column][clips["tier"] == tier]) for tier in tiers]
        for column in ("knob", "wording")
    )
    text: Inline = join_inline(", ", tiers) if len(tiers) > 1 else "a single tier"
    # Over three wordings have their positions as knob values.
    if all(len(values) == 1 and values[0] for values in wordings):
        text = join_inline(", ", (t"“{values[0]}”" for values in wordings))
    elif all(pd.notna(values).all() for values in knobs):
        ranges = (dict.fromkeys([min(values), max(values)]) for values in knobs)
        numbers = join_inline(
            ", ", (join_inline(" to ", (t"{limit:g}" for limit in limits)) for limits in ranges)
        )
        name = t"" if description.knob_name == "knob" else t" “{description.knob_name}”"
        text = t"knob{name} at {numbers}"
    return t"{text}; control: {description.control}" if description.control else text


def _describe_synthesis(report_data: IntensityReportData) -> Iterator[Inline]:
    """Yield the source of the sentences and the seeding, if any system has an engine."""
    study = report_data.study
    systems = [
        name for name in report_data.results.clips_by_system if study.get_system(name).engine
    ]
    if not systems:
        return
    if study.has_custom_sentences:
        source = "our own list"
    elif study.corpus_title:
        source = f"the test split of {study.corpus_title}"
    else:
        source = "the list that ships with ttsgauge"
    yield f"We synthesised sentences from {source}."
    sharing_systems = [name for name in systems if study.get_system(name).share_seeds]
    if sharing_systems == systems:
        seed_clause = t"the tiers of a sentence shared one seed"
    else:
        seed_clause = t"each tier had its own seed"
        if sharing_systems:
            seed_clause += t", except in {join_with_and(sharing_systems)}"
    yield t"Where an engine takes one, {seed_clause} (study seed {study.seed})."


def describe_gate(report_data: IntensityReportData) -> Iterator[Inline]:
    study, clips = report_data.study, select_tested_clips(report_data.results.clips)
    if study.recognizers:
        yield (
            t"Clips were transcribed by {format_names_by_language(study.recognizers)}, unprompted. "
            t"The error rate compares spoken forms, with numbers expanded and homophones equal. "
            t"Untranscribed speech or noise, found with Silero VAD, also rejected a clip."
        )
        yield from _describe_asr_passes(clips["asr_pass"])
    else:
        yield "Clips were not transcribed, so unintelligible ones counted too."
    status_counts = clips["status"].value_counts()
    outcomes = [f"{status_counts.get(OK, 0)} counted"]
    if GATED in status_counts:
        outcomes.append(f"{status_counts[GATED]} did not pass this gate")
    if FAILED in status_counts:
        outcomes.append(f"{status_counts[FAILED]} could not be made, read or scored")
    if len(outcomes) > 1:
        yield t"Of {format_count(len(clips), 'clip')}, {join_with_and(outcomes)}."
    elif len(clips):
        yield "Every clip counted."
    other_clips = report_data.results.clips.drop(clips.index)
    if neutral_count := int((other_clips["emotion"] == NEUTRAL).sum()):
        yield f"We also had {format_count(neutral_count, 'neutral clip')}, for reference."
    if level_count := len(other_clips) - neutral_count:
        yield f"The verdicts leave out {format_count(level_count, 'clip')} at other levels."


def _describe_asr_passes(asr_passes: pd.Series[str]) -> Iterator[str]:
    quick_count = int(asr_passes.isin([QUICK_PASS, SPLIT_PASS]).sum())
    full_count = int((asr_passes == FULL_PASS).sum())
    shortened_count = int((asr_passes == SHORTENED_FULL_PASS).sum())
    if quick_count:
        sentence = f"An approximate pass of Whisper decided {format_count(quick_count, 'clip')}"
        decoded_count = full_count + shortened_count
        yield f"{sentence}, and full decoding {decoded_count}." if decoded_count else f"{sentence}."
    if shortened_count:
        yield f"In {format_count(shortened_count, 'clip')}, a hallucinated ending was discarded."
