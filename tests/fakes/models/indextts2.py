"""A fake IndexTTS checkout and weights."""

import yaml

from tests.fakes.models import create_empty_files, write_fake_package

CONFIG = {
    "gpt_checkpoint": "gpt.pth",
    "s2mel_checkpoint": "s2mel.pth",
    "w2v_stat": "wav2vec2bert_stats.pt",
    "emo_matrix": "feat2.pt",
    "spk_matrix": "feat1.pt",
    "dataset": {"bpe_model": "bpe.model"},
}
SHAPES = {"weight": (3, 2), "bias": (3,)}  # of each network's tensors


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    import torch
    from safetensors.torch import save_file

    state_dict = {name: torch.zeros(shape) for name, shape in SHAPES.items()}
    checkout, weights_directory = directory / "index-tts", directory / "IndexTTS-2"
    write_fake_package(
        checkout, "indextts2_upstream.py", ["indextts.infer_v2", "indextts.utils.front"]
    )
    create_empty_files(
        checkout / "indextts", "codec/__init__.py", "gpt/__init__.py", "s2mel/__init__.py"
    )
    unused_modules = ("audiotools", "einops", "librosa", "modelscope", "munch", "omegaconf")
    create_empty_files(
        checkout, *(f"{name}.py" for name in (*unused_modules, "sentencepiece", "tn", "torchaudio"))
    )
    metadata_path = checkout / "WeTextProcessing-0.dist-info" / "METADATA"
    metadata_path.parent.mkdir(exist_ok=True)
    metadata_path.write_text("Name: WeTextProcessing\nVersion: 0\n")

    create_empty_files(
        weights_directory, "bpe.model", "wav2vec2bert_stats.pt", "feat1.pt", "feat2.pt"
    )
    create_empty_files(
        weights_directory / "hf_cache",
        *("w2v-bert-2.0/config.json", "w2v-bert-2.0/preprocessor_config.json"),
        *("semantic_codec_model.safetensors", "campplus_cn_common.bin"),
        *("bigvgan/config.json", "bigvgan/bigvgan_generator.pt"),
    )
    (weights_directory / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    torch.save(state_dict, weights_directory / "gpt.pth")
    distributed_state_dict = {f"module.{name}": tensor for name, tensor in state_dict.items()}
    torch.save(
        {"net": {"cfm": distributed_state_dict, "gpt_layer": state_dict}},
        weights_directory / "s2mel.pth",
    )
    save_file(state_dict, weights_directory / "hf_cache/w2v-bert-2.0/model.safetensors")
    return {"engine": "indextts2", "checkout": str(checkout), "weights": str(weights_directory)}
