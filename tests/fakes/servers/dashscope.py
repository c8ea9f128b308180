"""DashScope's CosyVoice WebSocket API."""

import json
import re
import uuid

from tests.fakes.servers import check_protocol
from tests.fakes.servers.task_protocol import TaskFailedError, TaskServer

API_KEY = "sk-dashscope-1234"
COMMAND_TYPES = {"run-task": "start", "continue-task": "text", "finish-task": "finish"}
TASK_FIELDS = {"task_group": "audio", "task": "tts", "function": "SpeechSynthesizer"}
PARAMETERS = {"text_type", "voice", "format", "sample_rate", "volume", "rate", "pitch", "seed"}
PARAMETERS |= {"type", "enable_ssml", "instruction"}
RATES = (8000, 16000, 22050, 24000, 44100, 48000)
INSTRUCTION = "你说话的情感是(neutral|fearful|angry|sad|surprised|happy|disgusted)。"
VOICES = {"cosyvoice-v3-flash": ("longanyang", "longanhuan"), "cosyvoice-v2": ("longxiaochun_v2",)}


class DashScopeServer(TaskServer):
    path = "/api-ws/v1/inference"
    started_event, finished_event = "task-started", "task-finished"
    sentence_events = ("sentence-begin", "sentence-synthesis", "sentence-end")
    bad_request_code = "InvalidParameter"
    rate_limit_error = (
        "Throttling.RateQuota",
        "Requests rate limit exceeded, please try again later.",
    )
    server_error = ("CLIENT_ERROR", "request timeout after 23 seconds.")

    def check_authorization(self, connection, headers):
        if (authorization := headers.get("Authorization")) != f"Bearer {API_KEY}":
            body = {
                "code": "InvalidApiKey",
                "message": f"Invalid API-key provided: {authorization}",
            }
            return connection.respond(401, json.dumps(body))
        return None

    def check_start_parameters(self, connection, parameters):
        if parameters["voice"] not in VOICES.get(parameters["model"], ()):
            raise TaskFailedError("InvalidParameter", "Engine return error code: 418")

    def parse_command(self, command):
        header, payload = command["header"], command["payload"]
        check_protocol(
            set(header) == {"action", "task_id", "streaming"}, f"invalid header keys {list(header)}"
        )
        check_protocol(header["streaming"] == "duplex", "streaming must be duplex")
        uuid.UUID(header["task_id"])
        command_type, content = COMMAND_TYPES[header["action"]], payload["input"]
        if command_type == "text":
            content = content["text"]
            text_length = len(content) + len(re.findall("[\u4e00-\u9fff]", content))
            check_protocol(text_length <= 20_000, f"text length {text_length} exceeds 20000")
        else:
            check_protocol(content == {}, f"input must be empty, not {content}")
        if command_type == "start":
            check_protocol(
                TASK_FIELDS.items() <= payload.items(),
                f"invalid task_group, task or function in {payload}",
            )
            content = self._validate_parameters(payload["parameters"]) | {"model": payload["model"]}
        return command_type, header["task_id"], content

    @staticmethod
    def _validate_parameters(parameters):
        check_protocol(
            set(parameters) <= PARAMETERS, f"unknown parameters {set(parameters) - PARAMETERS}"
        )
        check_protocol(
            parameters["text_type"] == "PlainText", f"invalid text_type {parameters['text_type']}"
        )
        check_protocol(
            parameters["format"] == "pcm" and parameters["sample_rate"] in RATES,
            f"unsupported format or sample_rate in {parameters}",
        )
        check_protocol(
            parameters.get("seed", 0) in range(65536),
            f"seed {parameters.get('seed')} is out of range",
        )
        if "instruction" in parameters:
            check_protocol(
                re.fullmatch(INSTRUCTION, parameters["instruction"]),
                f"invalid instruction {parameters['instruction']}",
            )
        return parameters

    def encode_event(self, name, task_id):
        payload = {}
        if name in self.sentence_events:
            name, payload = "result-generated", {"output": {"type": name}}
        return json.dumps({"header": {"task_id": task_id, "event": name}, "payload": payload})

    def encode_failure(self, task_id, code, message):
        header = {"task_id": task_id, "event": "task-failed"}
        header |= {"error_code": code, "error_message": message}
        return json.dumps({"header": header, "payload": {}})
