"""Run a command, and turn the way it ends into an exit code."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpuforest.cli.parser import make_parser
from gpuforest.common.errors import GpuforestError, UnseenLevelWarning, UsageError, speaking_in_flags

FAILED, MISUSED = 1, 2
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # What a shell reports for SIGINT, SIGPIPE and SIGTERM.


class _Terminated(KeyboardInterrupt):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code. Any error but these is a bug, and keeps its traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with speaking_in_flags(), _ending_tidily():
            code = _run(argv)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt as interruption:
        return _say("interrupted", TERMINATED if isinstance(interruption, _Terminated) else INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        return PIPE_CLOSED
    except GpuforestError as error:
        return _say(f"error: {error}", MISUSED if isinstance(error, UsageError) else FAILED)
    except OSError as error:
        return _say(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}", FAILED)
    except MemoryError:
        return _say("error: Out of memory. Use fewer rows, columns or trees, or a larger machine.", FAILED)


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """SIGTERM, with which Kubernetes evicts, unwinds the work as Ctrl-C does."""

    def terminate(*_: Any) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = make_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    said = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        subject = message.column if isinstance(message, UnseenLevelWarning) else str(message)
        if args.verbose is not False and subject not in said:  # each part of a file, and each fold, would repeat it
            said.add(subject)
            _say(f"warning: {message}", 0)

    with warnings.catch_warnings():
        warnings.showwarning = show
        args.run(args)
    return 0


def _say(text: str, code: int) -> int:
    print(f"gpuforest: {text}", file=sys.stderr)
    return code
