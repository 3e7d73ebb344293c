"""An upstream process that cannot outlive this one, with all that it starts."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE
from typing import IO

from ctxledger.policies.errors import LedgerError
from ctxledger.server.wire.outbox import Outbox

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
GRACE_SECONDS = 1  # for a process to exit by itself, first at the end of its input and again at a signal
_PIPE_BYTES = 1 << 20
_BUFFER_BYTES = 1 << 17
_KILLED_BY_SIGNAL = 128  # a shell adds the signal's number to this
# Holds a pipe from us, so that it acts even when we are killed with no chance to clean up.
_WATCHDOG = "read line; kill -s TERM -- -$0 && sleep 1 && kill -s KILL -- -$0"


class Child:
    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        stderr: IO[bytes] | None = None,
    ) -> None:
        try:
            self.process = _start(command, env, cwd, stderr)
        except OSError as error:
            raise LedgerError(f"Cannot start {command[0]}: {error.strerror}. Check the command and PATH.") from None
        except ValueError as error:
            raise LedgerError(f"Cannot start {command[0]}: {error}.") from None
        assert self.process.stdin and self.process.stdout
        self.stdout = self.process.stdout
        self._kill_tree = _tie(self.process)
        for pipe in (self.process.stdin, self.stdout):
            _enlarge_pipe(pipe.fileno())
        self.outbox = Outbox(self.process.stdin)

    @property
    def exited(self) -> bool:
        return self.process.returncode is not None

    def close(self) -> int:
        """End its input, give it a moment to exit by itself, then `stop` it."""
        self.outbox.close()
        self._wait(GRACE_SECONDS)
        return self.stop()

    def stop(self, signum: int = signal.SIGTERM) -> int:
        """End the process and its descendants. Gives its exit status as a shell would."""
        if sys.platform != "win32" and not self.exited:
            _signal_group(self.process.pid, signum)
            self._wait(GRACE_SECONDS)
        kill, self._kill_tree = self._kill_tree, lambda: None  # once: the id may be reused later
        kill()
        status = self.process.wait()
        return status if status >= 0 else _KILLED_BY_SIGNAL - status

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)


def _enlarge_pipe(descriptor: int) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


if sys.platform == "win32":
    import psutil
    import win32api
    import win32con
    import win32job

    from ctxledger.server.upstream.windows import invocation

    def _start(
        command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None, stderr: IO[bytes] | None
    ) -> subprocess.Popen[bytes]:
        """It is suspended until it is tied, since a process that it started before then would be outside the job."""
        line, env = invocation(command, os.environ if env is None else env, cwd)
        return subprocess.Popen(
            line,
            _BUFFER_BYTES,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            env=env,
            cwd=cwd,
            creationflags=win32con.CREATE_SUSPENDED,
        )

    def _tie(process: subprocess.Popen[bytes]) -> Callable[[], None]:
        job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, kind, limits)
        with suppress(win32api.error):  # a sandbox may allow no job within its own
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, process.pid))
        psutil.Process(process.pid).resume()

        def kill() -> None:
            win32job.TerminateJobObject(job, 1)
            with suppress(OSError):  # the job is ending it already
                process.kill()

        return kill

else:

    def _start(
        command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None, stderr: IO[bytes] | None
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command, _BUFFER_BYTES, stdin=PIPE, stdout=PIPE, stderr=stderr, env=env, cwd=cwd, start_new_session=True
        )

    def _signal_group(pid: int, signum: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signum)

    def _tie(process: subprocess.Popen[bytes]) -> Callable[[], None]:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
            stdin=PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )

        def kill() -> None:
            _signal_group(process.pid, signal.SIGKILL)
            watchdog.kill()
            watchdog.communicate()

        return kill
