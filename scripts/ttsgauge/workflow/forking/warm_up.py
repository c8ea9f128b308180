"""Fill in-process caches in a fork server, which every job would otherwise fill for itself."""

import io


def warm_up_common_code() -> None:
    import pandas as pd
    from pydantic import TypeAdapter

    from ttsgauge.cache.source_hash import compute_code_state
    from ttsgauge.core.credentials import register_config_secrets

    compute_code_state()
    register_config_secrets({"name": "value"})  # It compiles regular expressions.
    TypeAdapter(int)  # Pydantic searches every distribution for plugins.
    pd.read_csv(io.StringIO("name,value\na,1\n")).to_csv()


def warm_up_gate() -> None:
    from whisper.tokenizer import get_tokenizer

    from ttsgauge.asr.cer import compute_cer

    get_tokenizer(multilingual=True).encode("")  # It builds a vocabulary and a large pattern.
    compute_cer("The sea is calm.", "The see is warm.", "en")
