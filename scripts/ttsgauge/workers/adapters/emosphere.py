"""EmoSphere-TTS and EmoSphere++.

Upstream synthesizes only a binarized test set, so this calls the acoustic models directly, and
needs no aligner.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

import numpy as np
import torch

from .loading import allow_pickled_objects, annotate_load_errors, reject_missing_keys, use_nltk_data

SAMPLE_RATE = 16000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EMOTION_DIMENSIONS = 768
# Upstream imports these compiled packages, and calls them only to prepare data and to train.
TRAINING_MODULES = ("monotonic_align", "pyworld", "webrtcvad")


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], tuple[Any, int]]:
    for name in TRAINING_MODULES:
        sys.modules[name] = ModuleType(name)
    allow_pickled_objects()
    use_nltk_data(settings["nltk_data"])
    loaders = {"emosphere_tts": load_emosphere_tts, "emospherepp": load_emospherepp}
    synthesize_mel = loaders[settings["engine"]](settings)
    vocoder = load_vocoder(Path(settings["vocoder"]))

    def synthesize_clip(request: dict[str, Any]) -> tuple[Any, int]:
        with torch.no_grad():
            samples = vocoder.decode_batch(synthesize_mel(request).transpose(1, 2)).flatten().cpu()
        # Both upstreams save every clip at full peak.
        return samples / samples.abs().max().clamp(min=1e-9), SAMPLE_RATE

    return synthesize_clip


def load_emosphere_tts(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    from modules.tts.EmoSphere import FastSpeech2Orig

    hparams = read_hparams("egs/datasets/audio/esd/fs_orig.yaml")
    hparams["emo_inten"] = None  # A radius in the config would override the one that is passed.
    phone_encoder = PhoneEncoder(Path(settings["weights"]), hparams)
    model = FastSpeech2Orig(phone_encoder.phone_count, hparams)
    load_checkpoint(model, Path(settings["weights"]), "encoder.embed_tokens.weight", phone_encoder)

    def synthesize_mel(request: dict[str, Any]) -> Any:
        return model(
            create_batch(phone_encoder.encode_text(request["text"])),
            spk_id=create_batch(request["speaker_id"]),
            emo_id=create_batch(request["emotion_id"]),
            emo_VAD_inten=create_batch([float(request["knob"])]),
            emo_VAD_style=create_batch(request["angles"]),
            infer=True,
        )["mel_out"]

    return synthesize_mel


def load_emospherepp(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    import librosa
    from models.tts.EmoSpherepp import EmoSpherepp
    from utils.text import intersperse

    hparams = read_hparams("egs/egs_bases/tts/emospherepp.yaml")
    phone_encoder = PhoneEncoder(Path(settings["weights"]), hparams)
    blank_id = phone_encoder.phone_count
    model = EmoSpherepp(blank_id + 1, hparams, out_dims=hparams["audio_num_mel_bins"])
    load_checkpoint(model, Path(settings["weights"]), "encoder.emb.weight", phone_encoder)
    embed_speaker = load_speaker_encoder(Path(settings["speaker_encoder"]))
    embed_emotion = load_emotion_encoder(Path(settings["emotion_encoder"]))

    def synthesize_mel(request: dict[str, Any]) -> Any:
        tokens = intersperse(phone_encoder.encode_text(request["text"]), blank_id)
        reference, _ = librosa.load(request["emotion_clip"]["file"], sr=SAMPLE_RATE)
        speaker_embedding, emotion_embedding = embed_speaker(reference), embed_emotion(reference)
        torch.manual_seed(request["seed"])  # WavLM draws random numbers even in inference.
        return model(
            create_batch(tokens),
            create_batch(len(tokens)),
            n_timesteps=int(settings["steps"]),
            spk=speaker_embedding,
            emo=emotion_embedding,
            inten_vector=create_batch([[float(request["knob"])]]),
            style_vector=create_batch([request["angles"]]),
            guidance_scale=0,
        )["mel_out"]

    return synthesize_mel


def create_batch(value: Any) -> Any:
    return torch.tensor(value, device=DEVICE)[None]


def read_hparams(config_path: str) -> Any:
    from utils.commons.hparams import set_hparams

    if not Path(config_path).is_file():
        raise FileNotFoundError(f"{Path(config_path).absolute()} is missing. Restore the checkout.")
    return set_hparams(config=config_path, print_hparams=False)


class PhoneEncoder:
    """Converts text to the phone IDs that the checkpoint was trained on."""

    def __init__(self, weights_directory: Path, hparams: dict[str, Any]) -> None:
        from data_gen.tts.txt_processors.en import TxtProcessor
        from utils.text.text_encoder import TokenTextEncoder

        self._processor, self._options = TxtProcessor, hparams["preprocess_args"]
        self.source_path = weights_directory / "phone_set.json"
        if self.source_path.exists():
            with annotate_load_errors(self.source_path):
                vocabulary = json.loads(self.source_path.read_text(encoding="utf-8"))
        else:
            self.source_path = Path("esd_text_emo.txt").absolute()
            with annotate_load_errors(self.source_path):
                lines = self.source_path.read_text(encoding="utf-8").splitlines()
                texts = {line.split("|")[1] for line in lines}
            vocabulary = sorted(
                {phone for text in texts for phone in self._convert_to_phones(text)}
            )
        self._encoder = TokenTextEncoder(None, vocab_list=vocabulary)
        self.phone_count = len(self._encoder)

    def encode_text(self, text: str) -> Any:
        phones = self._convert_to_phones(text)
        if not any(phone[0].isalpha() for phone in phones):
            raise ValueError("the text has no English words")
        # Upstream would substitute <UNK> for these, which occurs in no training sentence.
        unknown_phones = sorted(set(phones) - set(self._encoder.token_to_id))
        if unknown_phones:
            raise ValueError(
                f"the model was not trained on the phones {unknown_phones}. Reword the text."
            )
        return self._encoder.encode(" ".join(phones))

    def _convert_to_phones(self, text: str) -> list[str]:
        words, _ = self._processor.process(text, self._options)
        return [phone for _, phones in words for phone in phones]


def load_checkpoint(
    model: Any, weights_directory: Path, embedding_key: str, phone_encoder: PhoneEncoder
) -> None:
    """Load the latest checkpoint in `weights_directory`, after checking its phone count."""
    paths = weights_directory.glob("model_ckpt_steps_*[0-9].ckpt")
    path = max(paths, key=lambda path: int(re.findall(r"\d+", path.stem)[-1]))
    with annotate_load_errors(path):
        state_dict = torch.load(path, map_location="cpu")["state_dict"]["model"]
        actual_count = len(state_dict[embedding_key])
    expected_count = len(model.state_dict()[embedding_key])
    if actual_count != expected_count:
        raise ValueError(
            f"{path} has {actual_count} phone embeddings, and the phones of "
            f"{phone_encoder.source_path} need {expected_count}. Put the phone_set.json that it "
            f"was trained with in {weights_directory}."
        )
    with annotate_load_errors(path):
        model.load_state_dict(state_dict)
    model.to(DEVICE).eval()


def load_vocoder(directory: Path) -> Any:
    from speechbrain.inference.vocoders import HIFIGAN

    with annotate_load_errors(directory):
        vocoder = HIFIGAN.from_hparams(source=str(directory), run_opts={"device": DEVICE})
        # SpeechBrain only warns of missing tensors.
        state_dict = torch.load(directory / "generator.ckpt", map_location="cpu")
        vocoder.hparams.generator.load_state_dict(state_dict)
    return vocoder


def load_speaker_encoder(directory: Path) -> Callable[[Any], Any]:
    from transformers import Wav2Vec2FeatureExtractor, WavLMForXVector

    with annotate_load_errors(directory):
        extractor = Wav2Vec2FeatureExtractor.from_pretrained(str(directory))
        model, loading_info = WavLMForXVector.from_pretrained(
            str(directory), use_safetensors=False, output_loading_info=True
        )
        reject_missing_keys(
            loading_info["missing_keys"], unused_prefixes=("wavlm.masked_spec_embed",)
        )
    model.to(DEVICE).eval()

    def embed_speaker(samples: Any) -> Any:
        padded_samples = np.pad(samples, (0, max(0, SAMPLE_RATE - len(samples))))
        inputs = extractor(padded_samples, return_tensors="pt", sampling_rate=SAMPLE_RATE)
        return model(inputs.input_values.to(DEVICE)).embeddings

    return embed_speaker


def load_emotion_encoder(directory: Path) -> Callable[[Any], Any]:
    from funasr import AutoModel

    with annotate_load_errors(directory):
        encoder = AutoModel(
            model=str(directory),
            device=DEVICE,
            ncpu=torch.get_num_threads(),
            disable_update=True,
            disable_pbar=True,
        )
        checkpoint = torch.load(directory / "model.pt", map_location="cpu")
        missing_keys = find_unloaded_keys(
            encoder.model, checkpoint.get("model", checkpoint.get("state_dict", checkpoint))
        )
        # The published file has no pre-training decoder, and embeddings precede the classifier.
        reject_missing_keys(
            missing_keys, unused_prefixes=("modality_encoders.AUDIO.decoder.", "proj.")
        )
    if encoder.model.cfg["embed_dim"] != EMOTION_DIMENSIONS:
        raise ValueError(
            f"{directory} has embed_dim {encoder.model.cfg['embed_dim']}, but EmoSphere++ needs "
            f"{EMOTION_DIMENSIONS}. Use emotion2vec_plus_base, not the large model."
        )

    def embed_emotion(samples: Any) -> Any:
        [result] = encoder.generate(samples, granularity="utterance", extract_embedding=True)
        return create_batch(result["feats"])

    return embed_emotion


def find_unloaded_keys(model: Any, checkpoint: dict[str, Any]) -> list[str]:
    """Return the keys of `model` whose tensors were not loaded from `checkpoint`.

    FunASR strips prefixes from keys, and silently skips tensors that are missing or mismatched.
    """
    return [
        name
        for name, tensor in model.state_dict().items()
        if not any(
            key.endswith(name) and torch.equal(value.to(tensor), tensor)
            for key, value in checkpoint.items()
        )
    ]
