"""Run a command, and turn the way it ends into an exit code."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from gpuforest.cli.errors import UsageError, explain, with_flags
from gpuforest.cli.parser import make_parser

FAILED, MISUSED = 1, 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # What a shell reports for SIGINT and SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        code = _run(argv)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        _say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        return PIPE_CLOSED
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        _say(f"error: {message}")
        return MISUSED if isinstance(error, UsageError) else FAILED


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = make_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if args.verbose is not False:
            _say(f"warning: {with_flags(str(message))}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        args.run(args)
    return 0


def _say(text: str) -> None:
    print(f"gpuforest: {text}", file=sys.stderr)
