"""A fake CosyVoice3, with its token thread, growing hop length and silent normalizer fallback."""

import threading
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
from recording import record_call
from toy_tts import generate_harmonic_tone


def snapshot_download(model_id):
    raise ConnectionError("a fake downloads nothing")


class Normalizer:
    def __init__(self):
        import wetext.wetext

        directory = wetext.wetext.snapshot_download("pengzhendong/wetext")
        if Path(directory, "zh/tn/tagger.fst").read_text():
            raise RuntimeError("bad FST header")


class CosyVoice3Model:
    def __init__(self):
        self.token_hop_len = 25
        self.tts_speech_token_dict, self.llm_end_dict, self.hift_cache_dict = {}, {}, {}

    def llm_job(self, text, prompt_text, llm_prompt_speech_token, llm_embedding, uuid):
        assert prompt_text.endswith("<|endofprompt|>")
        for character in text:
            if character == "坏":
                raise RuntimeError("no token for that")
            self.tts_speech_token_dict[uuid].append(character)
        self.llm_end_dict[uuid] = True

    def tts(self, text, prompt_text, stream):
        request_id = str(uuid.uuid4())
        self.tts_speech_token_dict[request_id], self.llm_end_dict[request_id] = [], False
        thread = threading.Thread(
            target=self.llm_job, args=(text, prompt_text, None, None, request_id)
        )
        thread.start()
        while stream and not self.llm_end_dict[request_id]:
            time.sleep(0.01)
        thread.join()
        if not self.tts_speech_token_dict[request_id]:
            raise RuntimeError("the flow model got no tokens")
        for _ in range(2 if stream else 1):
            seconds = self.token_hop_len / 25
            self.token_hop_len *= 2 if stream else 1
            samples = generate_harmonic_tone(150, 0.3, np.random.randint(2**31), 24000, seconds)
            yield {"tts_speech": samples[None]}


class CosyVoice3:
    sample_rate = 24000

    def __init__(self, model_dir, load_trt=False, load_vllm=False, fp16=False, trt_concurrent=1):
        assert Path(model_dir, "cosyvoice3.yaml").exists()
        self.model = CosyVoice3Model()
        self.frontend = SimpleNamespace(text_frontend="")
        try:
            import wetext

            wetext.Normalizer()
            self.frontend.text_frontend = "wetext"
        except Exception:
            pass

    def inference_instruct2(
        self,
        tts_text,
        instruct_text,
        prompt_wav,
        zero_shot_spk_id="",
        stream=False,
        speed=1.0,
        text_frontend=True,
    ):
        assert not zero_shot_spk_id, "it would replace the instruction"
        assert soundfile.info(prompt_wav).duration <= 30
        record_call("instruct2", text=tts_text, instruction=instruct_text, voice=prompt_wav)
        for sentence in filter(None, tts_text.split("。")):
            yield from self.model.tts(sentence, instruct_text, stream)
