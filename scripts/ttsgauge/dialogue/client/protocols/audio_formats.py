"""The audio encodings that agents use on the wire."""

from dataclasses import dataclass
from typing import Literal

import audioop


@dataclass(frozen=True)
class AudioFormat:
    """Mono audio as 16-bit PCM, or in one of G.711's two encodings."""

    encoding: Literal["pcm", "mulaw", "alaw"]
    rate: int

    def encode_pcm(self, pcm: bytes) -> bytes:
        if self.encoding == "pcm":
            return pcm
        return audioop.lin2ulaw(pcm, 2) if self.encoding == "mulaw" else audioop.lin2alaw(pcm, 2)

    def decode_to_pcm(self, data: bytes) -> bytes:
        if self.encoding == "pcm":
            return data
        return audioop.ulaw2lin(data, 2) if self.encoding == "mulaw" else audioop.alaw2lin(data, 2)


MULAW, ALAW = AudioFormat("mulaw", 8000), AudioFormat("alaw", 8000)
