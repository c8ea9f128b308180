"""Secrets are masked by value in messages and logs, and other text is unchanged."""

import base64
import json
from urllib.parse import quote, quote_plus

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.helpers import read_rows
from ttsgauge.core import log_writer
from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.errors import (
    MAX_REASON_LENGTH,
    UserError,
    format_error_line,
    format_user_error,
)
from ttsgauge.core.log_writer import CappedLog
from ttsgauge.core.masking import SecretMasker
from ttsgauge.engines.services.base import format_excerpt
from ttsgauge.io.result_tables import write_table

SECRET = 'Zq7/Wx+4Kd"9Rt=Bn2\\Hv5Lm8Yc'
SECRETS = (
    st.text("ABCDEFGHJK23456789/+=&", min_size=16, max_size=60)
    .map("Q{}".format)
    .filter(
        lambda secret: not any(secret[start : start + 4].isdigit() for start in range(len(secret)))
    )
)
PADDING = st.text("xyz \n", max_size=80)


def create_masker(secret):
    masker = SecretMasker()
    masker.add_secret(secret)
    return masker


@pytest.mark.parametrize(
    "encoded_secret",
    [
        SECRET,
        quote(SECRET),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        repr(SECRET)[1:-1],
        base64.b64encode(SECRET.encode()).decode(),
        SECRET[:8],
        SECRET[5:20],
    ],
)
def test_masks_encoded_and_truncated_secrets(encoded_secret):
    assert create_masker(SECRET).mask_text(f"bad key <{encoded_secret}>.") == "bad key <***>."


@given(SECRETS, PADDING, PADDING, st.integers(8, 61))
def test_preserves_text_around_secret(secret, prefix, suffix, length):
    masked_text = create_masker(secret).mask_text(f"{prefix}|{secret[:length]}|{suffix}")
    assert masked_text == f"{prefix}|***|{suffix}"


def test_masks_secret_of_words_only_in_full():
    text = "ttsgauge rejected ttsgauge-cluster"
    assert create_masker("ttsgauge-cluster").mask_text(text) == "ttsgauge rejected ***"


def test_does_not_mask_numeric_secret_inside_number():
    text = "app 123456. CER 0.123456, seed 91234567"
    assert create_masker("123456").mask_text(text) == "app ***. CER 0.123456, seed 91234567"


def test_masks_tokens_of_json_credential_but_not_syntax():
    masker = create_masker('{"type": "service_account", "id": "f00d4b1d9e77aa01"}')
    text = '{"type": "session", "id": "f00d4b1d9e77aa01"}'
    assert masker.mask_text(text) == '{"type": "session", "id": "***"}'


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("ACME_API_KEY", "first-made-up-value", True),
        ("ACME_TOKEN_PROD", "second-fake-1", True),
        ("PGPASSWORD", "swordfish", True),
        ("AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYMADEUP", True),
        ("ZKEY_PASSWORD", "lab2024.pass", True),
        ("B_PASSWORD", "john.smith", True),
        ("DB_PASS", "jane.smith", True),
        ("SECOND_PASS", "greedy", False),
        ("API_KEY", "my-secret.key1", True),
        ("API_KEY", "team/secret", True),
        ("VOLC_TOKEN", "abcdefghijkl", True),
        ("ACME_TOKEN_ALICE", "p4Xw8Lq2Zr6Tn", True),
        ("PRIVATE_KEY", __file__, False),
        ("KEY_NAME", "ttsgauge-cluster", False),
        ("AUTH_USER", "ttsgauge_user", False),
        ("TOKEN_MODEL", "speech_tokenizer_v2", False),
        ("MAX_TOKENS", "1", False),
        ("MAX_TOKENS", "1048576", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("SSH_AUTH_SOCK", "/run/ssh-Ab3dE9fG1h2J/agent.41", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/project-41.json", False),
        ("SORT_KEY", "surprise", False),
        ("USE_API_KEY", "disabled", False),
        ("EOS_TOKEN", "<|endoftext|>", False),
        ("GIT_AUTHOR_NAME", "Ada-Lovelace", False),
    ],
)
def test_masks_variables_with_credential_names(monkeypatch, name, value, is_secret):
    monkeypatch.setenv(name, value)
    assert redact_secrets(f"got {value} here") == f"got {'***' if is_secret else value} here"


def test_masks_password_in_url_variable(monkeypatch):
    monkeypatch.setenv("SOME_PROXY", "http://me:pr0xy-phrase@127.0.0.1:1")
    assert redact_secrets("rejected pr0xy-phrase") == "rejected ***"


def test_masks_messages_before_truncation(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", SECRET)
    padding = "x" * (MAX_REASON_LENGTH - 5)
    assert format_error_line(UserError(f"{padding} {SECRET}")) == f"{padding} ***"
    assert format_excerpt(f"{'x' * 295} {SECRET}") == f"{'x' * 295} ***"
    assert format_user_error(UserError(f"bad {SECRET}")) == "bad ***"


def test_masks_only_message_columns_of_tables(monkeypatch, tmp_path):
    monkeypatch.setenv("ACME_API_KEY", value := "tablevalue-0042")
    row = dict.fromkeys(("system", "speaker", "sentence", "file", "sha256", "reason"), value)
    write_table(tmp_path / "clips.csv", pd.DataFrame([row | {"cer": 0.0042}]))
    assert read_rows(tmp_path / "clips.csv") == [row | {"reason": "***", "cer": "0.0042"}]


@pytest.mark.slow
@given(
    st.lists(st.one_of(st.just(SECRET), PADDING, st.just("x" * 150)), max_size=25),
    st.integers(1, 300),
)
def test_capped_log_has_no_secret_fragment_at_any_truncation_offset(
    tmp_path_factory, parts, chunk_size
):
    path, text = tmp_path_factory.getbasetemp() / "capped.log", "".join(parts)
    path.write_bytes(b"")
    with path.open("ab") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_writer, "HEAD_BYTES", 200)
        patch.setattr(log_writer, "TAIL_BYTES", 100)
        log = CappedLog(file.fileno(), create_masker(SECRET))
        for start in range(0, len(text), chunk_size):
            log.write_chunk(text[start : start + chunk_size].encode())
            log.write_tail()
        log.close()
    head, _, remainder = path.read_text().partition("\n[")
    tail = remainder.partition(" bytes of output omitted]\n")[2]
    assert set(head + tail) <= set("xyz \n*")
    assert len(head + tail) <= 300
    if len(text) <= 200:
        assert head == create_masker(SECRET).mask_text(text)
