"""The protocols by name. A new protocol is one module and one line in CONNECTOR_PATHS."""

# Each is a whole "module:function" literal, which cache/source_hash.py follows like an import.
# The function is a `Connector`; see client/connection.py.
CONNECTOR_PATHS = {
    "auto": "ttsgauge.dialogue.client.protocols.auto:open_connection",
    "xtalk": "ttsgauge.dialogue.client.protocols.xtalk_detection:open_connection",
    "openai": "ttsgauge.dialogue.client.protocols.openai:open_connection",
    "twilio": "ttsgauge.dialogue.client.protocols.twilio_call:open_connection",
    "adapter": "ttsgauge.dialogue.client.protocols.adapter:open_connection",
}


def list_protocol_names() -> list[str]:
    return list(CONNECTOR_PATHS)
