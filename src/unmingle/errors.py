"""What the package raises and warns. Every message is one line that a user can act on."""

from importlib.util import find_spec


class UnmingleError(Exception):
    """A failure whose cause lies outside the package, and whose message names that cause."""


class InputError(UnmingleError, ValueError):
    """A file, an array or a setting cannot be used."""


class TruncatedInputError(InputError):
    """A recording breaks off. Raised after every frame before the damage has been yielded."""


class OutputError(UnmingleError):
    """A result cannot be written, or writing it would destroy something."""


class UnmingleWarning(UserWarning):
    """There is a result, and a reason to doubt it."""


class ConvergenceWarning(UnmingleWarning):
    """A solver reached its iteration limit."""


class MissingExtraError(UnmingleError, ImportError):
    """An optional part of the package is used without its dependencies."""


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError(
            f'this needs the {extra} extra: in unmingle\'s folder, run pip install ".[{extra}]"'
        )
