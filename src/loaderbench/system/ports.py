"""This module reserves loopback ports for a program that will bind them some seconds later."""

import socket

LOOPBACK = "127.0.0.1"


def reserved_port() -> int:
    """Return a port that the system hands to nobody else for a minute, but a server can bind.

    A port that is merely closed again may go to the next program that asks for a free one. The
    side that closes a connection first keeps its port in TIME_WAIT, which prevents that.
    """
    with socket.create_server((LOOPBACK, 0)) as listener:
        port: int = listener.getsockname()[1]
        with socket.create_connection((LOOPBACK, port)):
            listener.accept()[0].close()
    return port
