"""Errors that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, name or setting is wrong. The message says what arrived and what to do."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class UnavailableError(InputError):
    """A public data file is neither on disk nor downloadable."""


class NotFittedError(InputError, AttributeError):
    """A model was used before `fit`."""


def check_fitted(model: object, attribute: str) -> None:
    """Raise NotFittedError unless `fit` has given the model this attribute."""
    if attribute not in vars(model):
        raise NotFittedError(f"This {type(model).__name__} is not fitted. Call fit first.")


class NoAreasError(InputError):
    """There are too few scans, for these settings, to make areas."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {choices[close[0]]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices.values())}.")
