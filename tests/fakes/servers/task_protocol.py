"""The base of both Alibaba Cloud servers: command order, sentence buffering, fault injection."""

import json
import re
import socket
from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from tests.fakes.servers import ProtocolViolationError, check_protocol, encode_text_as_pcm

SENTENCE = re.compile(r".*?[.!?。！？]", re.DOTALL)
MESSAGE_BYTES = 3200


class TaskFailedError(Exception):
    """Raised with the code and the message of the task's failure."""


class TaskServer:
    """A subclass defines the event names, the error codes and these methods.

    `check_authorization`, `check_start_parameters`, `parse_command`, `encode_event` and
    `encode_failure`.
    """

    def __init__(self):
        self.violations, self.connections, self.handshakes = [], [], []
        self.starts, self.texts, self.task_ids = [], [], []
        self.fault = None  # applies to the next task only

    def process_handshake(self, connection, request):
        self.handshakes.append(request.headers)
        if request.path != self.path:
            self.violations.append(f"invalid path {request.path}")
        if self.fault == "busy":
            self.fault = None
            return connection.respond(429, self.rate_limit_error[1])
        return self.check_authorization(connection, request.headers)

    def handle_connection(self, connection):
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            try:
                while True:
                    self._run_task(connection)
            except (ProtocolViolationError, KeyError, TypeError, ValueError) as violation:
                self.violations.append(repr(violation))
                connection.send(self.encode_failure("", self.bad_request_code, repr(violation)))
            except TaskFailedError as error:
                connection.send(self.encode_failure(self.task_ids[-1], *error.args))

    def close_idle_connection(self):
        self.connections[-1].close()

    def _receive_command(self, connection):
        message = connection.recv()
        check_protocol(isinstance(message, str), "a command must be a text message")
        return self.parse_command(json.loads(message))

    def _run_task(self, connection):
        command_type, task_id, parameters = self._receive_command(connection)
        check_protocol(command_type == "start", f"expected a start command, got {command_type}")
        check_protocol(task_id not in self.task_ids, f"duplicate task_id {task_id}")
        self.task_ids.append(task_id)
        self.starts.append(parameters)
        fault, self.fault = self.fault, None
        self.check_start_parameters(connection, parameters)
        if fault == "rate limit":
            raise TaskFailedError(*self.rate_limit_error)
        with suppress(TimeoutError):
            connection.recv(None if fault == "never starts" else 0.005)
            raise ProtocolViolationError(f"a command arrived before {self.started_event}")
        if fault == "early audio":
            connection.send(encode_text_as_pcm("x"))
        connection.send(self.encode_event(self.started_event, task_id))
        buffered_text = ""
        while command_type != "finish":
            command_type, command_task_id, text = self._receive_command(connection)
            check_protocol(
                command_type != "start" and command_task_id == task_id,
                f"{command_type} of task {command_task_id} arrived during task {task_id}",
            )
            if command_type == "text":
                check_protocol(text.strip(), f"text {text!r} is blank")
                self.texts.append(text)
                buffered_text += text
            while sentence_match := SENTENCE.match(buffered_text):
                buffered_text = buffered_text[sentence_match.end() :]
                self._synthesize_sentence(connection, task_id, sentence_match[0], fault)
        self._synthesize_sentence(connection, task_id, buffered_text, fault)
        if fault == "half a sample":
            connection.send(b"\x01")
        connection.send(self.encode_event(self.finished_event, task_id))

    def _synthesize_sentence(self, connection, task_id, sentence, fault):
        if fault == "no audio" or not (pcm := encode_text_as_pcm(sentence)):
            return
        begin_event, synthesis_event, end_event = (
            self.encode_event(name, task_id) for name in self.sentence_events
        )
        connection.send(begin_event)
        chunk_size = 777 if fault == "split" else MESSAGE_BYTES
        for offset in range(0, len(pcm), chunk_size):
            chunk = pcm[offset : offset + chunk_size]
            connection.send(synthesis_event)
            connection.send([chunk[:1], chunk[1:]] if fault == "split" else chunk)
        connection.send([end_event[:9], end_event[9:]] if fault == "split" else end_event)
        self._inject_fault(connection, task_id, fault)

    def _inject_fault(self, connection, task_id, fault):
        match fault:
            case "error":
                raise TaskFailedError(*self.server_error)
            case "unknown":
                connection.send(self.encode_event("Novelty", task_id))
                connection.send(b"")
            case "not JSON":
                connection.send("<html>")
            case "early end":
                connection.send(self.encode_event(self.finished_event, task_id))
            case "cut":
                connection.socket.shutdown(socket.SHUT_RDWR)
            case "close":
                connection.close()
        while fault in ("stall", "cut", "close", "early end", "not JSON"):
            connection.recv()  # raises when the connection closes
