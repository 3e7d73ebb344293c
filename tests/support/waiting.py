"""Waiting for processes and ports."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


def eventually(condition, seconds=20):
    """It asks less often as the wait goes on, since asking may cost a server a request."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never held"
        time.sleep(min(0.02 + waited / 10, 0.1))
    return value


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def survivors(processes, seconds=20):
    """Those of `processes` that still run after being given time to end."""
    with suppress(AssertionError):
        eventually(lambda: all(map(is_gone, processes)), seconds)
    return [process for process in processes if not is_gone(process)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@contextmanager
def listener(*command, port=None, **options):
    """Runs a command whose last argument is a port. Gives the port and the process."""
    port = port or free_port()
    with subprocess.Popen([*command, str(port)], **options) as process:
        try:
            eventually(lambda: is_listening(port), seconds=60)
            yield port, process
        finally:
            process.kill()
