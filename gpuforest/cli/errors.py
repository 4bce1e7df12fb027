"""Tell a user's mistake from a bug, and word it for the command line."""

import dis
import inspect
import re

from gpuforest import BackendUnavailableError, CoDataForestClassifier, OrdinalForestClassifier

_EXTRAS = {"dask": "dask", "distributed": "dask", "statsmodels": "demo"}
_NAMES = "|".join(
    [
        *inspect.signature(OrdinalForestClassifier).parameters,
        *inspect.signature(CoDataForestClassifier).parameters,
        *("sample_weight", "groups", "n_folds"),
    ]
)
# Quoted text and paths are matched first so that they pass unchanged: they are the user's own words.
_PYTHON_TERM = re.compile(
    rf"""(?<!\w)'[^']*'|"[^"]*"|\S*/\S*"""
    rf"|(?<![\w.-])(?P<name>{_NAMES}|X|y)(?:=(?P<value>'[^']*'|\[[^]]*]|\w+(?:\.\d+)?)|(?![\w-]|\.\w))"
)
_PHRASES = {
    ", or make y an ordered categorical": "",
    ", with pandas.qcut for example": "",
    ". See screening_": "",
}
_ARGUMENTS = {"X": "the data", "y": "the target", "relations": "--relation"}


class UsageError(Exception):
    """The command line is wrong, whatever the files hold."""


def flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def explain(error: Exception) -> str | None:
    """The message for something that the user can mend, or None for a bug, which keeps its traceback."""
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, columns or trees, or a larger machine."
    if isinstance(error, ImportError):
        package = (error.name or "").partition(".")[0]
        if extra := _EXTRAS.get(package):
            return f"This needs {package}. In a clone of gpuforest, run pip install '.[{extra}]'"
    if isinstance(error, ValueError | ImportError | BackendUnavailableError) and (module := _raised_by(error)):
        return (
            str(error) if module.startswith(("gpuforest.cli.", "gpuforest.inputs.files.")) else with_flags(str(error))
        )
    return None


def _raised_by(error: Exception) -> str | None:
    """Our module whose `raise` this is. NumPy's ValueErrors also end in our frames, but not at a `raise`."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next:
        last = last.tb_next
    module = last.tb_frame.f_globals.get("__name__", "")
    is_raise = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return module if is_raise and module.startswith("gpuforest.") else None


def with_flags(message: str) -> str:
    """Put the flags in place of the Python parameters that a message of the library names."""
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return _PYTHON_TERM.sub(_as_flag, message)


def _as_flag(term: re.Match[str]) -> str:
    name, value = term["name"], term["value"]
    if name in _ARGUMENTS:
        return _ARGUMENTS[name]
    # Names such as "forest" and "search" are also plain words.
    if name is None or not (value or "_" in name or term.string.startswith(" must ", term.end())):
        return term[0]
    if value == "False":
        return flag(f"no_{name}")
    return flag(name) if value in (None, "True", "[...]") else flag(name) + " " + value.strip("'")
