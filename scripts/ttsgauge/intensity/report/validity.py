"""The document of judge_validity.md: each judge's validation results, from the study's scales."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.report.cells import PAIR_TITLES
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scale, ScoreCalibration
from ttsgauge.judges.scales.validity import (
    AGITATED,
    CHANCE,
    LISTENERS,
    LOUDNESS,
    MIN_ACCURACY,
    SUBDUED,
    Accuracy,
    ChannelResponse,
    Validity,
)
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Code,
    Document,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
    render_plain_text,
)
from ttsgauge.rendering.formatting import MISSING, format_estimate
from ttsgauge.stats.intervals import Estimate

_HEADER = ["Judge", "Emotion", "Result", "Accuracy", "Loudness", "Listeners", "Pairs", "Corpus"]


class _ValidationResult(NamedTuple):
    judge_title: str
    emotion: str
    validity: Validity


def build_validity_document(scales: Sequence[Scale], emotions: Sequence[str]) -> Document:
    is_multilingual = len({scale.language for scale in scales}) > 1
    rows: list[list[Inline]] = []
    results: list[_ValidationResult] = []
    notes: list[Inline] = []
    channel_sections: list[Block] = []
    for scale in scales:
        title = get_judge_class(scale.judge).title
        if is_multilingual:
            title += f" ({LANGUAGE_NAMES[scale.language]})"
        notes += [t"{title}: {note}" for note in scale.validation_notes]
        if measured_emotions := list(filter(scale.get_channel_responses, emotions)):
            channel_sections.append(_build_channel_section(title, scale, measured_emotions))
        for emotion in emotions:
            if validity := scale.get_validity_in_any_language(emotion):
                results.append(_ValidationResult(title, emotion, validity))
                rows.append([title, emotion, *_format_validity(validity)])
            else:
                status = "unvalidated" if scale.can_score(emotion) else "not scored"
                rows.append([title, emotion, status, *(MISSING for _ in _HEADER[3:])])
    if len(results) < len(rows):
        notes.append(
            t"To validate a judge, name real graded speech under {Code('validation.path')} in the "
            t"config, or run {Code('ttsgauge validate')}."
        )
    credits = {result.validity.credit for result in results if result.validity.credit}
    notes += [t"Corpus: {credit}" for credit in sorted(credits)]

    blocks: list[Block] = [
        Paragraph(
            "How often each judge puts real speech of known intensity in the right order, on "
            "speakers that it was not fitted on. Chance is 0.5, and brackets hold 95% intervals. A "
            f"judge passes with an interval above {CHANCE} and an accuracy of at least "
            f"{MIN_ACCURACY}. Loudness and the corpus's listeners ordered the same clips, the "
            "listeners only those that they rated."
        ),
        Table(_HEADER, rows),
        Paragraph(
            "This is human speech. A pass does not show that a judge orders synthetic speech as "
            "listeners would; only a listening test does."
        ),
        *_iter_detail_sections(results),
    ]
    if channel_sections:
        introduction = Paragraph(
            "The mean shift of a clip's score toward stronger, in the voice where it is largest, "
            "and in parentheses the mean size of all shifts. A ranker that is fitted on these "
            "changes is measured with that family left out. A step is the mean difference from a "
            "real speaker's weakest level to the strongest. A finding needs a mean weak-to-strong "
            "effect above the minimum effect."
        )
        blocks.append(Section("Changes that carry no emotion", [introduction, *channel_sections]))
    if notes:
        blocks.append(Section("Notes", [BulletList(notes)]))
    return Document("Judge validity", blocks)


def _format_validity(validity: Validity) -> list[Inline]:
    return [
        "passed" if validity.passed else Strong("failed"),
        _format_accuracy(Accuracy(validity.accuracy, validity.low, validity.high, validity.pairs)),
        _format_accuracy(validity.details.get(LOUDNESS)),
        _format_accuracy(validity.details.get(LISTENERS)),
        str(validity.pairs),
        validity.corpus,
    ]


def _iter_detail_sections(results: list[_ValidationResult]) -> Iterator[Section]:
    if results:
        yield _build_level_pair_section(results)
    if sad_results := [result for result in results if result.emotion == "sad"]:
        yield _build_sadness_section(sad_results)


def _build_level_pair_section(results: list[_ValidationResult]) -> Section:
    def format_cells(validity: Validity) -> list[Inline]:
        accuracies = [_format_accuracy(validity.details.get(metric)) for metric in PAIR_TITLES]
        return [*accuracies, str(validity.speakers), str(validity.cross_validated)]

    introduction = Paragraph(
        "The accuracy above is the mean of these. A cross-validated speaker is one that the scale "
        "was fitted on, and was scored by a ranker fitted again without that speaker."
    )
    header = [*map(render_plain_text, PAIR_TITLES.values()), "Speakers", "Cross-validated"]
    table = _build_detail_table(results, header, format_cells)
    return Section("Each pair of levels", [introduction, table])


def _build_sadness_section(results: list[_ValidationResult]) -> Section:
    def format_cells(validity: Validity) -> list[Inline]:
        cells = []
        for subtype in (SUBDUED, AGITATED):
            accuracy = validity.details.get(subtype)
            cells += [_format_accuracy(accuracy), str(accuracy.pairs if accuracy else 0)]
        return cells

    introduction = Paragraph(
        "Sadness counts as agitated where a speaker's strongest take of a sentence is louder "
        "than the weakest, and otherwise as subdued. Loudness splits them by definition."
    )
    table = _build_detail_table(results, ["Subdued", "Pairs", "Agitated", "Pairs"], format_cells)
    return Section("Two kinds of sadness", [introduction, table])


def _build_channel_section(title: str, scale: Scale, emotions: Sequence[str]) -> Section:
    columns: list[list[Inline]] = []
    families = list(scale.get_channel_responses(emotions[0]))
    for emotion in emotions:
        calibration = scale.get_calibration(emotion)
        unit, unit_name = _select_response_unit(calibration)
        responses = scale.get_channel_responses(emotion)
        cells = [_format_response(responses.get(name), calibration, unit) for name in families]
        minimum_effect = calibration.channel_response / unit
        columns.append([unit_name, f"{minimum_effect:.2f}" if minimum_effect else "none", *cells])
    row_titles = ["Unit", "Minimum effect", *families]
    rows = [list(row) for row in zip(row_titles, *columns, strict=True)]
    return Section(title, [Table(["Change", *emotions], rows)])


def _select_response_unit(calibration: ScoreCalibration) -> tuple[float, str]:
    units = ((calibration.step, "step"), (abs(calibration.distance), "anchor distance"))
    return next(((unit, name) for unit, name in units if unit > 0), (1.0, "score"))


def _build_detail_table(
    results: list[_ValidationResult],
    header: Sequence[str],
    format_cells: Callable[[Validity], list[Inline]],
) -> Table:
    rows = [[title, emotion, *format_cells(validity)] for title, emotion, validity in results]
    return Table(["Judge", "Emotion", *header], rows)


def _format_accuracy(accuracy: Accuracy | None) -> Inline:
    if accuracy is None:
        return MISSING
    return format_estimate(Estimate(accuracy.value, accuracy.low, accuracy.high, accuracy.pairs))


def _format_response(
    response: ChannelResponse | None, calibration: ScoreCalibration, unit: float
) -> str:
    if response is None:
        return MISSING
    return f"{response.mean * calibration.direction / unit:+z.2f} ({response.mean_size / unit:.2f})"
