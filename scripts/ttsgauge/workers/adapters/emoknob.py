"""EmoKnob. Upstream has no API for it, so this makes the calls that its demo notebook makes."""

from __future__ import annotations

import hashlib
import io
import pickle
import shutil
import tempfile
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator
from unittest.mock import patch

import torch
from fam.llm.utils import get_default_dtype, get_device, normalize_text

from .loading import (
    allow_pickled_objects,
    annotate_load_errors,
    reject_missing_keys,
    require_complete_state_dicts,
)

END_OF_AUDIO = 1024
MAX_CHARACTERS = 220  # Upstream's stated limit. It truncates longer speech.
FIRST_STAGE_SAMPLING = {"top_p": 0.95, "guidance_scale": 3.0, "temperature": 1.0}
# MetaVoice rejects full-width punctuation, which some English ESD transcripts have.
HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], str]:
    if not torch.cuda.is_available():
        raise RuntimeError(
            "MetaVoice needs an NVIDIA GPU, and torch detects none. Check nvidia-smi."
        )
    allow_pickled_objects()
    device, dtype = get_device(), get_default_dtype()
    model = MetaVoice(settings, device, dtype)
    emotion_knob = EmotionKnob(settings, model)

    def synthesize_clip(request: dict[str, Any]) -> str:
        text = normalize_text(request["text"].translate(HALF_WIDTH))
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"MetaVoice accepts at most {MAX_CHARACTERS} characters, not {len(text)}."
            )
        model.synthesize_file(text, emotion_knob.compute_embedding(request), request["output"])
        return str(request["output"])

    return synthesize_clip


class EmotionKnob:
    def __init__(self, settings: dict[str, Any], model: MetaVoice) -> None:
        self._model, self._pair_count = model, settings.get("pairs")
        self._embeddings: dict[bytes, Any] = {}
        self._shipped_directions = None
        if settings["directions"] == "shipped":
            path = Path(settings["checkout"], "src", "all_emo_dirs.pkl")
            self._shipped_directions = pickle.loads(path.read_bytes())

    def compute_embedding(self, request: dict[str, Any]) -> Any:
        """Return the voice's embedding plus knob times the emotion's direction, unnormalized."""
        if not request["voice"]:
            raise ValueError("EmoKnob needs a voice to clone. Give the study a corpus.")
        voice_embedding = self._get_cached_embedding(request["voice"]["file"])
        if request["emotion"] == "neutral":
            return voice_embedding
        if request["knob"] is None:
            raise ValueError("EmoKnob needs a strength for an emotion. Give it tiers.")
        return voice_embedding + request["knob"] * self._compute_direction(request)

    def _compute_direction(self, request: dict[str, Any]) -> Any:
        """Return the emotion's direction vector: the shipped one, or the references' mean."""
        emotion = request["emotion"]
        if self._shipped_directions is not None:
            return self._model.create_tensor(self._shipped_directions[emotion])
        emotional_clips = request["emotion_clip"]["clips"] if request["emotion_clip"] else []
        clip_pairs = list(zip(request["voice"]["clips"], emotional_clips))[: self._pair_count]
        if len(clip_pairs) < (self._pair_count or 1):
            raise ValueError(
                f"the references hold {len(clip_pairs)} pairs of neutral and {emotion} clips. "
                "Set pairs to at most that count, or set directions: shipped."
            )
        differences = [
            _normalize_vector(
                self._get_cached_embedding(emotional_path)
                - self._get_cached_embedding(neutral_path)
            )
            for neutral_path, emotional_path in clip_pairs
        ]
        direction = _normalize_vector(sum(differences) / len(differences))
        if not direction.isfinite().all():
            raise ValueError(
                f"the neutral and {emotion} references give no direction. Check that the corpus "
                "does not hold one recording under both labels."
            )
        return direction

    def _get_cached_embedding(self, path: str) -> Any:
        # Upstream's cache is keyed by path, so it is stale once the file or the weights change.
        content_digest = hashlib.sha256(Path(path).read_bytes()).digest()
        if content_digest not in self._embeddings:
            self._embeddings[content_digest] = self._model.embed_file(path)
        return self._embeddings[content_digest]


def _normalize_vector(vector: Any) -> Any:
    return vector / torch.linalg.norm(vector, dim=-1, keepdim=True)


class MetaVoice:
    def __init__(self, settings: dict[str, Any], device: str, dtype: str) -> None:
        self._device, self._precision = device, getattr(torch, dtype)
        _import_decoder(Path(settings["vocoder"]), Path(settings["codec"]))
        from fam.llm import adapters, fast_inference_utils, inference

        weights_directory = Path(settings["weights"])
        with _check_loading(weights_directory / "second_stage.pt"):
            config = inference.InferenceConfig(
                ckpt_path=str(weights_directory / "second_stage.pt"),
                output_dir=tempfile.gettempdir(),  # Each clip sets its own.
                num_samples=1,
                device=device,
                dtype=dtype,
            )
            self._second_stage = inference.Model(
                config,
                inference.TrainedBPETokeniser,
                inference.EncodecDecoder,
                data_adapter_fn=adapters.TiltedEncodec(END_OF_AUDIO).decode,
            )
        self._enhance = _load_enhancer(Path(settings["enhancer"]))
        first_stage_path, encoder_path = (
            weights_directory / "first_stage.pt",
            weights_directory / "speaker_encoder.pt",
        )
        remedy = "If compiling failed, set compile: false." if settings["compile"] else ""
        with _check_loading(first_stage_path, encoder_path, remedy=remedy):
            model, tokenizer, self._encoder, model_size = fast_inference_utils.build_model(
                precision=self._precision,
                checkpoint_path=first_stage_path,
                spk_emb_ckpt_path=encoder_path,
                device=device,
                compile=settings["compile"],
                compile_prefill=settings["compile"],
            )
        self._first_stage = partial(
            fast_inference_utils.main,
            model=model,
            tokenizer=tokenizer,
            model_size=model_size,
            device=device,
            **{name: self.create_tensor(value) for name, value in FIRST_STAGE_SAMPLING.items()},
        )
        self._splitter = adapters.FlattenedInterleavedEncodec2Codebook(END_OF_AUDIO)

    def create_tensor(self, values: Any) -> Any:
        return torch.tensor(values, device=self._device, dtype=self._precision)

    def embed_file(self, path: str) -> Any:
        embedding = self._encoder.embed_utterance_from_file(path, numpy=False)
        return embedding.unsqueeze(0).to(device=self._device, dtype=self._precision)

    def synthesize_file(self, text: str, embedding: Any, output_path: str) -> None:
        """Synthesize `text` with the speaker `embedding`, and write it to `output_path`."""
        _, codes = self._splitter.decode([self._first_stage(prompt=text, spk_emb=embedding)])
        self._second_stage.decoder.output_dir = Path(output_path).parent
        # Upstream prints the decoder's errors, including out-of-memory, and returns None.
        with redirect_stdout(io.StringIO()) as stdout:
            [stem] = self._second_stage(
                texts=[text],
                encodec_tokens=[torch.tensor([codes], dtype=torch.int32, device=self._device)],
                speaker_embs=embedding.unsqueeze(0),
                batch_size=1,
                guidance_scale=None,
                top_p=None,
                top_k=200,
                temperature=1.0,
                max_new_tokens=None,
            )
        if stem is None:
            reason = stdout.getvalue().rpartition("reason: ")[2].strip()
            hint = "" if shutil.which("ffmpeg") else " (ffmpeg, which it needs, is not installed)"
            raise RuntimeError(f"the decoder produced no audio: {reason}{hint}")
        self._enhance(f"{stem}.wav", output_path)


def _import_decoder(vocoder_directory: Path, codec_directory: Path) -> None:
    """Import fam.llm.decoders, loading from local files the two models that it would download."""
    from audiocraft.models import encodec, multibanddiffusion

    load_bands = multibanddiffusion.load_diffusion_models

    def load_local_bands(_name: str, filename: str, device: str) -> Any:
        with _check_loading(vocoder_directory / filename):
            return load_bands(vocoder_directory, filename=filename, device=device)

    def load_local_codec(_name: str, device: str) -> Any:
        with _check_loading(codec_directory):
            model, loading_info = encodec.HFEncodecModel.from_pretrained(
                codec_directory, output_loading_info=True
            )
            reject_missing_keys(loading_info["missing_keys"])
        return encodec.HFEncodecCompressionModel(model).to(device).eval()

    bands_patch = patch.object(multibanddiffusion, "load_diffusion_models", load_local_bands)
    solver = multibanddiffusion.CompressionSolver
    with bands_patch, patch.object(solver, "model_from_checkpoint", load_local_codec):
        import fam.llm.decoders  # noqa: F401


def _load_enhancer(directory: Path) -> Any:
    from fam.llm import enhancers

    # By default, init_df downloads the model and writes a log into its directory.
    init_local_model = partial(enhancers.init_df, str(directory), log_level="none", log_file=None)
    with _check_loading(directory), patch.object(enhancers, "init_df", init_local_model):
        return enhancers.get_enhancer("df")


@contextmanager
def _check_loading(*sources: Path, remedy: str = "") -> Iterator[None]:
    """Reject missing keys, which the speaker encoder and the enhancer would silently skip."""
    with annotate_load_errors(*sources, remedy=remedy), require_complete_state_dicts():
        yield
