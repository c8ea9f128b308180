"""Tokens for Aliyun's NLS gateway, fetched with an access key and shared by every stream."""

import base64
import hmac
import json
import threading
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from ttsgauge.core.credentials import register_secret
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.services.base import BAD_CREDENTIALS, RATE_LIMIT, Deadline, format_excerpt
from ttsgauge.engines.services.http import HttpConnection

_CAUSE_BY_CODE_PREFIX = {
    "InvalidAccessKey": BAD_CREDENTIALS,
    "SignatureDoesNotMatch": BAD_CREDENTIALS,
    "InvalidTimeStamp": "the system clock is wrong",
    "Throttling": RATE_LIMIT,
}


@dataclass(frozen=True)
class _Token:
    value: str = field(repr=False)
    fetched_at: float
    lifetime_seconds: float


_tokens: dict[tuple[str, str, str], _Token] = {}
_tokens_lock = threading.Lock()


def get_token(
    url: str, key_id: str, secret: str, renewal_fraction: float, deadline: Deadline
) -> str:
    """Return the cached token, renewed if `renewal_fraction` of its lifetime has elapsed."""
    cache_key = (url, key_id, secret)
    with _tokens_lock:
        token = _tokens.get(cache_key)
        if not token or time.time() - token.fetched_at >= renewal_fraction * token.lifetime_seconds:
            token = _tokens[cache_key] = _fetch_token(url, key_id, secret, deadline)
    return token.value


def build_signed_query(key_id: str, secret: str, nonce: str, now: float) -> str:
    """Build the CreateToken query with its HMAC-SHA1 signature. `now` is a Unix timestamp."""
    parameters = {
        "AccessKeyId": key_id,
        "Action": "CreateToken",
        "Format": "JSON",
        "RegionId": "cn-shanghai",
        "SignatureMethod": "HMAC-SHA1",
        "SignatureNonce": nonce,
        "SignatureVersion": "1.0",
        "Timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
        "Version": "2019-02-28",
    }
    query = urlencode(sorted(parameters.items()), quote_via=quote)
    string_to_sign = f"GET&%2F&{quote(query, safe='')}"
    signature = base64.b64encode(
        hmac.digest(f"{secret}&".encode(), string_to_sign.encode(), "sha1")
    )
    return f"{query}&Signature={quote(signature, safe='')}"


def _fetch_token(url: str, key_id: str, secret: str, deadline: Deadline) -> _Token:
    now = time.time()
    query = build_signed_query(key_id, secret, str(uuid.uuid4()), now)
    try:
        with closing(HttpConnection(f"{url}?{query}", deadline)) as connection:
            response = connection.send_request(
                "GET", {"Accept": "application/json"}, None, deadline
            )
            return _parse_token_response(response.status, response.read_body(), now)
    except ClipError as error:
        raise type(error)(f"no token from {url}: {error}") from None


def _parse_token_response(status: int, body: bytes, now: float) -> _Token:
    reply: Any
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    match reply:
        case {"Token": {"Id": str(value), "ExpireTime": int(expiry)}} if value and status == 200:
            if expiry <= now:
                raise ClipError(f"the token already expired at {expiry}. Check the system clock")
            return _Token(register_secret(value), now, expiry - now)
        case {"Code": code, "Message": message} | {"ErrCode": code, "ErrMsg": message} if code:
            causes = (
                cause
                for prefix, cause in _CAUSE_BY_CODE_PREFIX.items()
                if str(code).startswith(prefix)
            )
            details = f"HTTP {status}, code {code}, request {reply.get('RequestId')}"
            raise ClipError(
                f"{next(causes, 'refused')} ({details}): {format_excerpt(str(message))}"
            )
    # A malformed 200 response is not quoted: it may contain a token not yet registered as secret.
    reason = (
        "the reply lacks Token.Id or Token.ExpireTime" if status == 200 else format_excerpt(body)
    )
    raise ClipError(f"HTTP {status}: {reason}")
