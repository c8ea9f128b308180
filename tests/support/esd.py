"""Write a synthetic ESD, with our own sentences in the layouts and encodings of its releases."""

from tests.support.helpers import write_clip

EMOTION_DIRECTORIES = ["Neutral", "Angry", "Happy", "Sad", "Surprise"]
CHINESE_LABELS = ["中立", "生气", "快乐", "伤心", "惊喜"]
SENTENCE_COUNT = 350


def get_sentence_text(speaker, sentence_number):
    if int(speaker) <= 10:
        return f"这是我们写的第{sentence_number}句话，请听。"
    return f"Well, this is line {sentence_number}."


def write_esd_speaker(
    root, speaker, split_layout=False, encoding="utf-8", audio=(21,), rows=None, seconds=0.5
):
    """Write a speaker's transcript, and each emotion's clips for the sentence numbers in `audio`.

    `split_layout` selects the release with a directory per split. `rows` maps a clip's name to the
    text that follows it in the transcript, or to None to omit its row.
    """
    lines = []
    for emotion_index, emotion_directory in enumerate(EMOTION_DIRECTORIES):
        label = CHINESE_LABELS[emotion_index] if int(speaker) <= 10 else emotion_directory
        for sentence_number in range(1, SENTENCE_COUNT + 1):
            clip_number = emotion_index * SENTENCE_COUNT + sentence_number
            name = f"{speaker}_{clip_number:06}"
            row = (rows or {}).get(
                name, f"\t{get_sentence_text(speaker, sentence_number)}\t{label}"
            )
            lines.append("" if row is None else name + row)
            if sentence_number in audio:
                directory = root / speaker / emotion_directory
                if split_layout:
                    directory /= _get_split(sentence_number)
                pitch = 110 + 40 * emotion_index + sentence_number % 7
                amplitude = 0.1 + 0.1 * emotion_index
                path = directory / f"{name}.wav"
                write_clip(path, pitch, amplitude, seed=clip_number, seconds=seconds)
    newline = "\r\n" if split_layout else "\n"
    (root / speaker / f"{speaker}.txt").write_bytes(newline.join(lines).encode(encoding))
    (root / speaker / ".DS_Store").write_bytes(b"\0\1")


def _get_split(sentence_number):
    if sentence_number <= 20:
        return "evaluation"
    return "test" if sentence_number <= 50 else "train"
