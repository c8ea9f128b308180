"""`ttsgauge setup` on config/esd.yaml, with every source replaced by a local one."""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from tests.fakes.servers.model_hosts import compute_sha256
from tests.support.model_setup import commit_files, create_zip, read_tree
from ttsgauge import bundled
from ttsgauge.cli import setup
from ttsgauge.cli.main import _build_parser
from ttsgauge.core.errors import UserError
from ttsgauge.engines.models.base import ModelEngine
from ttsgauge.engines.models.sources import GitSource, UrlSource
from ttsgauge.engines.registry import get_engine_class, list_engine_names
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.model_setup import runner
from ttsgauge.suite import JobInfo, JobSet
from ttsgauge.workflow import preflight
from ttsgauge.workflow.study import DEFAULT_CONFIG, Study

pytestmark = pytest.mark.slow

# The files that each model's own code loads, as its repository names them.
HUB_FILES = {
    "metavoiceio/metavoice-1B-v0.1": "first_stage.pt second_stage.pt speaker_encoder.pt",
    "facebook/multiband-diffusion": "mbd_comp_8.pt unused.pt",
    "facebook/encodec_24khz": "config.json model.safetensors",
    "speechbrain/tts-hifigan-libritts-16kHz": "hyperparams.yaml generator.ckpt",
    "microsoft/wavlm-base-sv": "config.json preprocessor_config.json pytorch_model.bin",
    "FunAudioLLM/Fun-CosyVoice3-0.5B-2512": "cosyvoice3.yaml llm.pt flow.pt hift.pt campplus.onnx "
    "speech_tokenizer_v3.onnx CosyVoice-BlankEN/config.json CosyVoice-BlankEN/model.safetensors",
    "WangZeJun/simbert-base-chinese": "config.json vocab.txt pytorch_model.bin",
    "Plachta/VALL-E-X": "unused.pt vallex-checkpoint.pt",
    "charactr/vocos-encodec-24khz": "config.yaml pytorch_model.bin",
    "ResembleAI/chatterbox": "ve.safetensors t3_cfg.safetensors s3gen.safetensors tokenizer.json",
    "IndexTeam/IndexTTS-2": "config.yaml gpt.pth s2mel.pth bpe.model wav2vec2bert_stats.pt "
    "feat1.pt feat2.pt",
    "facebook/w2v-bert-2.0": "config.json preprocessor_config.json model.safetensors",
    "amphion/MaskGCT": "semantic_codec/model.safetensors t2s_model/model.safetensors",
    "funasr/campplus": "campplus_cn_common.bin config.yaml",
    "nvidia/bigvgan_v2_22khz_80band_256x": "config.json bigvgan_generator.pt",
}
MODELSCOPE_FILES = {
    "iic/emotion2vec_plus_base": "config.yaml configuration.json model.pt tokens.txt unused.pt",
    "syq163/outputs": "prompt_tts_open_source_joint/ckpt/g_00140000 "
    "style_encoder/ckpt/checkpoint_163431",
}
ARCHIVE_FILES = {
    "DeepFilterNet3.zip": "DeepFilterNet3/config.ini "
    "DeepFilterNet3/checkpoints/model_120.ckpt.best",
    "cmudict.zip": "cmudict/cmudict cmudict/README",
    "averaged_perceptron_tagger.zip": "averaged_perceptron_tagger/"
    "averaged_perceptron_tagger.pickle",
}


def create_contents(repository, names):
    return {name: f"{repository}/{name}".encode().ljust(1000) for name in names.split()}


def load_study():
    file = ConfigFile(DEFAULT_CONFIG)
    return Study(file.values, file)


def publish_source(source, patterns, hosts, github_directory):
    """Return `source`, with the commit or checksum of a local replacement where it pins one."""
    if isinstance(source, GitSource):
        names = " ".join(pattern.replace("**/", "").replace("*", "a") for pattern in patterns)
        repository = github_directory / source.url.removeprefix("https://github.com/")
        return replace(source, commit=commit_files(repository, create_contents("", names)))
    if isinstance(source, tuple):
        return tuple(publish_source(part, patterns, hosts, github_directory) for part in source)
    if isinstance(source, UrlSource):
        name = source.url.rpartition("/")[2]
        content = hosts.cdn.get(name) or create_zip(
            create_contents("", ARCHIVE_FILES.get(name, ""))
        )
        url = hosts.publish_file(name, content)
        return replace(source, url=url, size=len(content), sha256=compute_sha256(content))
    return source


@pytest.fixture(autouse=True)
def publish_models(hosts, conda, tmp_path, monkeypatch):
    DEFAULT_CONFIG.parent.mkdir()
    shutil.copy(bundled.CONFIGS / "esd.yaml", DEFAULT_CONFIG)
    for host, repositories in ((hosts.hub, HUB_FILES), (hosts.modelscope, MODELSCOPE_FILES)):
        host |= {name: create_contents(name, files) for name, files in repositories.items()}
    for weights in load_study().weight_sources.values():
        names = " ".join(alternatives[0] for alternatives in weights.files.values())
        hosts.hub[weights.location] = create_contents(weights.location, names)
    modules = {"funasr", "torch", "torchaudio"}
    for engine in map(get_engine_class, list_engine_names()):
        if issubclass(engine, ModelEngine):
            modules.update(engine.modules)
            for key, asset in engine.assets.items():
                sources = publish_source(asset.sources, asset.patterns, hosts, tmp_path / "github")
                monkeypatch.setitem(engine.assets, key, replace(asset, sources=sources))
    monkeypatch.setenv("FAKE_MODULES", " ".join(modules))


def run_setup(*arguments):
    setup.run_command(_build_parser().parse_args(["setup", *arguments]))


def update_config(**values):
    config = yaml.safe_load(DEFAULT_CONFIG.read_bytes())
    DEFAULT_CONFIG.write_text(yaml.safe_dump(config | values))


def run_preflight():
    """Return the message of `ttsgauge study preflight`."""
    jobs = JobSet([JobInfo("preflight", {}, {}, {}, [])])
    with pytest.raises(UserError) as error:
        preflight.check_requirements(load_study(), jobs, None, is_local=False)
    return str(error.value)


def list_locations(message):
    return set(re.findall(r"^config/config.yaml, line \d+, (.+):$", message, re.MULTILINE))


def test_esd_study_needs_only_the_manual_items_afterwards(hosts, conda, capsys):
    assert "Run `ttsgauge setup`. It shows the size first" in run_preflight()

    # One item fails, and the next run continues it.
    hosts.faults["flow.pt"] += ["disconnect", 404]
    with pytest.raises(UserError, match="1 item could not be set up"):
        run_setup("--yes")
    output = capsys.readouterr().out
    assert re.search(r"Not set up:\n\nmodels/Fun-CosyVoice3-0.5B, from .*\n.*flow.pt.*404", output)
    assert "unused.pt" not in dict(hosts.transfers)
    assert [name for name, _ in hosts.transfers].count("cmudict.zip") == 1
    hosts.transfers.clear()
    run_setup("--yes")
    output = capsys.readouterr().out
    assert "Total: 5.5 kB.\n" in output  # half of flow.pt, and the five files after it
    assert hosts.transfers[0] == ("flow.pt", "bytes=500-")

    manual_locations = {"corpus.path", "systems.ours", "systems.EmoSphere++"}
    manual_locations |= {"systems.EmoSphere-TTS"}
    preflight_message = run_preflight()
    for message in (output.partition("Left for you:")[2], preflight_message):
        assert list_locations(message) == manual_locations
        assert (
            "https://works.do/xO6ZtDB in a browser, and save it in models/emospherepp-" in message
        )
        assert "data/ESD does not exist. Ask for ESD at https://" in message
        assert "ttsgauge setup" not in message
    assert Path(f"{conda}.calls").read_text().count("\n") == 6
    for environment in load_study().environments:
        assert environment.find_interpreter().is_relative_to(Path.cwd() / "models/envs")
    assert Path("models/vallex-checkpoint.pt").read_bytes().startswith(b"Plachta/VALL-E-X/vallex-")
    assert Path("models/emotion2vec_plus_base/tokens.txt").exists()
    assert not list(Path("models").rglob(".ttsgauge-setup*"))

    files = read_tree(Path("models"))
    run_setup()
    assert capsys.readouterr().out.startswith("Nothing to clone, download or build.")
    assert read_tree(Path("models")) == files


def test_named_systems_are_set_up_even_if_disabled(capsys):
    with pytest.raises(UserError, match=r"no system 'indextts'\. Did you mean 'IndexTTS2'"):
        run_setup("indextts")
    run_setup("IndexTTS2", "Chatterbox", "--yes", "--no-environments")
    assert {path.name for path in Path("models").iterdir()} == {
        *("index-tts", "IndexTTS-2", "chatterbox", "chatterbox-weights")
    }
    assert list_locations(capsys.readouterr().out) == {"corpus.path"}
    files = read_tree(Path("models/IndexTTS-2/hf_cache"))
    assert {name: content.decode().strip() for name, content in files.items()} == {
        "campplus_cn_common.bin": "funasr/campplus/campplus_cn_common.bin",
        "semantic_codec_model.safetensors": "amphion/MaskGCT/semantic_codec/model.safetensors",
        **{
            f"{directory}/{name}": f"{repository}/{name}"
            for directory, repository in (
                ("w2v-bert-2.0", "facebook/w2v-bert-2.0"),
                ("bigvgan", "nvidia/bigvgan_v2_22khz_80band_256x"),
            )
            for name in HUB_FILES[repository].split()
        },
    }


def test_nothing_is_written_without_confirmation_or_space(hosts, monkeypatch, capsys):
    hosts.gated.add("facebook/encodec_24khz")
    run_setup("EmoKnob", "--dry-run")
    output = capsys.readouterr().out
    assert re.search(r"3\.0 kB  models/metavoice +https://\S+/metavoice-1B-v0\.1 \(mit\)", output)
    assert re.search(r"unknown  models/envs/emoknob-\w+ +envs/emoknob\.yaml", output)
    assert re.search(r"Total: [\d.]+ kB, and 2 items of unknown size\.\nFree at ", output)
    assert re.search(r"(?s)Left for you:.*models/encodec, from .*accept its licence at", output)

    monkeypatch.setattr(sys.stdin, "isatty", lambda: False)
    with pytest.raises(UserError, match="Add --yes"):
        run_setup("EmoKnob")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: "")
    run_setup("EmoKnob")
    assert "Nothing was changed." in capsys.readouterr().out

    disk_usage = shutil.disk_usage(".")._replace(free=2000)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: disk_usage)
        with pytest.raises(UserError, match=r"needs [\d.]+ kB at .*, which has 2\.0 kB free"):
            run_setup("EmoKnob", "--yes")
    assert list(Path().iterdir()) == [DEFAULT_CONFIG.parent]
    with runner.lock_setup(), pytest.raises(UserError, match="Another `ttsgauge setup` runs"):
        run_setup("EmoKnob", "--yes")
    assert not hosts.transfers


def test_swept_checkpoints_are_left_to_the_user(capsys):
    sweep = {"setting": "weights", "values": ["runs/step_100", "runs/step_200"]}
    system = {"engine": "chatterbox", "checkout": "models/chatterbox", "sweep": sweep}
    update_config(systems={"tuned": system})
    run_setup("--yes", "--no-environments")
    assert Path("models/chatterbox/src/chatterbox/tts.py").exists()
    assert not Path("runs").exists()
    remaining_work = capsys.readouterr().out.partition("Left for you:")[2]
    assert remaining_work.count("it is a value of weights in a sweep") == 2


def test_only_point_of_a_sweep_is_left_to_the_user():
    sweep = {"setting": "weights", "values": ["runs/step_100"]}
    system = {"engine": "chatterbox", "checkout": "models/chatterbox", "sweep": sweep}
    update_config(systems={"tuned": system})
    run_setup("--yes", "--no-environments")
    assert not Path("runs").exists()


def test_path_under_by_language_is_not_taken_for_a_sweep():
    system = {"engine": "cosyvoice3", "checkout": "models/CosyVoice", "language": ["en", "zh"]}
    system["by_language"] = {language: {"weights": language} for language in ("en", "zh")}
    update_config(systems={"tuned": system})
    run_setup("--yes", "--no-environments")
    assert Path("zh/llm.pt").exists()
