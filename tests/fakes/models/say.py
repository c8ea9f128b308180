"""A fake of macOS's say. Each audio sample is one byte of the voice's name and the text."""

import os
import struct
import sys
import time
from pathlib import Path

LISTING = """\
Bad News            en_US    # Hello!
Eddy (English (UK)) en_GB    # Hello!
Eddy (English (US)) en_US    # Hello!
Majed               ar_001   # Hello!
Samantha            en_US    # Hello!
Samantha (Enhanced) en_US    # Hello!
Tingting (Chinese (China mainland)) zh_CN    # 你好！
"""


def build_riff_chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def write_audio(voice, output_path, text):
    if b"[[" in text:
        sys.exit(f"the text {text!r} contains an embedded command")
    if text == b"fail":
        sys.exit("Speaking failed: -241")
    if text.startswith(b"hang"):
        Path(sys.argv[0]).with_name("pid").write_text(str(os.getpid()))
        if text == b"hang with stdout closed":
            os.close(1)
        time.sleep(60)
    if text == b"no file":
        return
    payload = b"" if text == b"no audio" else voice.encode() + b"|" + text
    format_chunk = build_riff_chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 16000, 32000, 2, 16))
    data_chunk = build_riff_chunk(b"data", struct.pack(f"<{len(payload)}h", *payload))
    chunks = (
        build_riff_chunk(b"JUNK", bytes(28))
        + format_chunk
        + build_riff_chunk(b"FLLR", bytes(4008))
        + data_chunk
    )
    Path(output_path).write_bytes(build_riff_chunk(b"RIFF", b"WAVE" + chunks))


match sys.argv[1:]:
    case ["-v", "?"]:
        sys.stdout.buffer.write(LISTING.encode())
    case ["-v", voice, "-o", output, "--file-format=WAVE", "--data-format=LEI16@16000", "-f", "-"]:
        write_audio(voice, output, sys.stdin.buffer.read())
    case _:
        sys.exit("Opening output file failed: fmt?")
