"""Aliyun's NLS gateway (FlowingSpeechSynthesizer), and the service that issues its tokens."""

import base64
import hashlib
import hmac
import json
import re
import time
import uuid
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.fakes.servers import check_protocol
from tests.fakes.servers.task_protocol import TaskFailedError, TaskServer

APPKEY, TOKEN = "nls-appkey-1234", "nls-token-5678"
KEY_ID, KEY_SECRET = "LTAI5tKeyId", "key/secret+with=signs"
COMMAND_TYPES = {"StartSynthesis": "start", "RunSynthesis": "text", "StopSynthesis": "finish"}
START_KEYS = {"voice", "format", "sample_rate", "volume", "speech_rate", "pitch_rate", "session_id"}
RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000)


class AliyunServer(TaskServer):
    path = "/ws/v1"
    started_event, finished_event = "SynthesisStarted", "SynthesisCompleted"
    sentence_events = ("SentenceBegin", "SentenceSynthesis", "SentenceEnd")
    bad_request_code = 40000002
    rate_limit_error = (40000005, "Gateway:TOO_MANY_REQUESTS:Too many requests!")
    server_error = (51020001, "TTS:TtsServerError")

    def __init__(self):
        super().__init__()
        self.tokens, self.message_ids = {TOKEN}, set()
        self.checks_at_handshake = True
        self.reason_key, self.final_status = "status_text", 20000000

    def check_authorization(self, connection, headers):
        if self.checks_at_handshake and (token := headers.get("X-NLS-Token")) not in self.tokens:
            return connection.respond(403, f"Meta:ACCESS_DENIED:The token '{token}' is invalid!")
        return None

    def check_start_parameters(self, connection, parameters):
        if (token := connection.request.headers.get("X-NLS-Token")) not in self.tokens:
            raise TaskFailedError(
                40000001, f"Gateway:ACCESS_DENIED:The token '{token}' is invalid!"
            )
        if parameters["appkey"] != APPKEY:
            raise TaskFailedError(
                40000003, f"Gateway:PARAMETER_INVALID:appkey {parameters['appkey']}"
            )
        if not parameters["voice"].startswith("long"):
            raise TaskFailedError(41020001, "TTS:TtsClientError:no such voice")

    def parse_command(self, command):
        header = command["header"]
        check_protocol(
            set(header) == {"appkey", "message_id", "task_id", "namespace", "name"},
            f"invalid header keys {list(header)}",
        )
        check_protocol(
            header["namespace"] == "FlowingSpeechSynthesizer",
            f"invalid namespace {header['namespace']}",
        )
        for key in ("message_id", "task_id"):
            check_protocol(re.fullmatch("[0-9a-f]{32}", header[key]), f"{key} is not 32 hex digits")
        check_protocol(
            header["message_id"] not in self.message_ids,
            f"duplicate message_id {header['message_id']}",
        )
        self.message_ids.add(header["message_id"])
        command_type, content = COMMAND_TYPES[header["name"]], command.get("payload")
        if command_type == "start":
            check_protocol(
                set(content) <= START_KEYS, f"unknown parameters {set(content) - START_KEYS}"
            )
            check_protocol(
                content["format"] == "pcm" and content["sample_rate"] in RATES,
                f"unsupported format or sample_rate in {content}",
            )
            content = content | {"appkey": header["appkey"]}
        elif command_type == "text":
            check_protocol(
                len(content := content["text"]) <= 10_000,
                f"text length {len(content)} exceeds 10000",
            )
        else:
            check_protocol(not content, f"unexpected StopSynthesis payload {content}")
        return command_type, header["task_id"], content

    def encode_event(self, name, task_id):
        status = self.final_status if name == self.finished_event else 20000000
        return self._encode_message(name, task_id, status, "Gateway:SUCCESS:Success.")

    def encode_failure(self, task_id, code, message):
        return self._encode_message("TaskFailed", task_id, code, message)

    def close_idle_connection(self):
        self.connections[-1].send(self.encode_failure("", 40000004, "Gateway:IDLE_TIMEOUT"))
        super().close_idle_connection()

    def _encode_message(self, name, task_id, status, reason):
        header = {"namespace": "FlowingSpeechSynthesizer", "name": name, "task_id": task_id}
        header |= {"message_id": uuid.uuid4().hex, "status": status, self.reason_key: reason}
        return json.dumps({"header": header, "payload": {}})


def _percent_encode(text):
    return re.sub(r"[^A-Za-z0-9_.~-]", lambda match: f"%{ord(match[0]):02X}", text)


class TokenService:
    """Issues tokens that `gateway` accepts."""

    lifetime_seconds = 86400

    def __init__(self, gateway):
        self.gateway, self.violations, self.nonces, self.issued_tokens = gateway, [], [], []
        self.next_reply = None  # a status and a body; status 0 closes the connection

    def handle_request(self, query):
        parameters = dict(parse_qsl(query))
        signature, nonce = parameters.pop("Signature"), parameters["SignatureNonce"]
        required_parameters = {"Action": "CreateToken", "Format": "JSON", "Version": "2019-02-28"}
        required_parameters |= {"SignatureMethod": "HMAC-SHA1", "SignatureVersion": "1.0"}
        timestamp = datetime.strptime(parameters["Timestamp"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
        if (
            required_parameters.items() - parameters.items()
            or nonce in self.nonces
            or abs(timestamp - time.time()) > 900
        ):
            self.violations.append(parameters)
        self.nonces.append(nonce)
        if self.next_reply:
            reply, self.next_reply = self.next_reply, None
            return reply
        if parameters["AccessKeyId"] != KEY_ID:
            return self.build_error(
                404, "InvalidAccessKeyId.NotFound", f"no {parameters['AccessKeyId']}"
            )
        canonical_query = "&".join(
            f"{_percent_encode(key)}={_percent_encode(parameters[key])}"
            for key in sorted(parameters)
        )
        string_to_sign = "&".join(map(_percent_encode, ["GET", "/", canonical_query]))
        expected_signature = hmac.new(
            KEY_SECRET.encode() + b"&", string_to_sign.encode(), hashlib.sha1
        ).digest()
        if base64.b64decode(signature) != expected_signature:
            return self.build_error(
                400, "SignatureDoesNotMatch", f"server string to sign is:{string_to_sign}"
            )
        self.issued_tokens.append(token := uuid.uuid4().hex)
        self.gateway.tokens.add(token)
        expiry = int(time.time()) + self.lifetime_seconds
        return 200, json.dumps({"ErrMsg": "", "Token": {"Id": token, "ExpireTime": expiry}})

    @staticmethod
    def build_error(status, code, message):
        return status, json.dumps({"Code": code, "Message": message, "RequestId": "R-1"})


class TokenHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.protocol.handle_request(urlsplit(self.path).query)
        if status:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
