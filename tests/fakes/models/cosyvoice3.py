"""A fake CosyVoice checkout, weights and wetext rules."""

from tests.fakes.models import create_empty_files, write_fake_package
from ttsgauge.engines.models.cosyvoice3 import CosyVoice3Engine

INSTALLED_MODULES = {"soundfile", "torch", "transformers"}


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    checkout = directory / "CosyVoice"
    packages = sorted(set(CosyVoice3Engine.modules) - INSTALLED_MODULES)
    modules = ["cosyvoice.cli.cosyvoice", "wetext.wetext", *packages]
    write_fake_package(checkout, "cosyvoice3_upstream.py", modules)
    create_empty_files(checkout, "third_party/Matcha-TTS/matcha/__init__.py")
    set_transformers_version(checkout, "4.51.3")
    weights = create_empty_files(
        directory / "Fun-CosyVoice3",
        *("cosyvoice3.yaml", "llm.pt", "flow.pt", "hift.pt", "campplus.onnx"),
        *("speech_tokenizer_v3.onnx", "CosyVoice-BlankEN/vocab.json"),
    )
    return {"engine": "cosyvoice3", "checkout": str(checkout), "weights": weights}


def set_transformers_version(checkout, version):
    """Make the probe report `version`. The checkout precedes the installed packages in sys.path."""
    for metadata_directory in checkout.glob("transformers-*.dist-info"):
        metadata_directory.rmdir()
    (checkout / f"transformers-{version}.dist-info").mkdir()


def install_wetext(directory):
    rule_names = ("tagger", "verbalizer")
    return create_empty_files(
        directory,
        *(
            f"{language}/tn/{rule_name}.fst"
            for language in ("zh", "en")
            for rule_name in rule_names
        ),
    )
