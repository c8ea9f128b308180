"""Run a Python program in a fork of `fork_server`, with this process's streams and exit status.

Usage: python -IS fork_client.py SOCKET (SCRIPT | -m MODULE) [ARGUMENT...]
"""

import marshal
import os
import signal
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rwb") as stream:
        connection.connect(sys.argv[1])
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        marshal.dump((sys.argv[2:], os.getcwd(), dict(os.environ)), stream)  # noqa: PTH109
        stream.flush()
        exit_code = marshal.load(stream)
    if exit_code < 0:
        if -exit_code != signal.SIGKILL:
            signal.signal(-exit_code, signal.SIG_DFL)
        signal.raise_signal(-exit_code)
    sys.exit(exit_code)
