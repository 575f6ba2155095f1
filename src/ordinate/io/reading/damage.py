"""Turns a reader's own errors into one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from ordinate.errors import InputError


@contextmanager
def explained(kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise InputError(f"The file is not {kind}, or is damaged: {str(error).splitlines()[0]}") from None
