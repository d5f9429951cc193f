"""Errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any


class InputError(ValueError):
    """A file, name or setting is wrong. The message says what arrived and what to do."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class UnavailableError(InputError):
    """A public data file is neither on disk nor downloadable."""


class NoAreasError(InputError):
    """There are too few scans, for these settings, to make areas."""


@cache
def _not_fitted_error() -> type[InputError]:
    from sklearn import exceptions

    body = {"__doc__": "A model was used before `fit`.", "__module__": __name__}
    return type("NotFittedError", (InputError, exceptions.NotFittedError), body)


def __getattr__(name: str) -> Any:
    """`NotFittedError` is scikit-learn's kind too. That takes a second to import, so it is made on demand."""
    if name == "NotFittedError":
        return _not_fitted_error()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def check_fitted(model: object, learned: str) -> None:
    """Raise `NotFittedError` unless the model has this attribute, which its `fit` sets."""
    if learned not in vars(model):
        raise _not_fitted_error()(f"This {type(model).__name__} is not fitted. Call fit first.")


def listed(names: Iterable[object], most: int = 5) -> str:
    """Names for a message. A long list keeps its two ends.

    >>> listed(range(1, 100))
    '1, 2, 3, (94 more), 98, 99'
    """
    shown = [str(name) for name in names]
    if len(shown) > most:
        shown[3 : 3 - most] = [f"({len(shown) - most:,} more)"]
    return ", ".join(shown)


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {choices[close[0]]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices.values())}.")
