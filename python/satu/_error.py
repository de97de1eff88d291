"""The package's exception."""

import enum
import threading


class Status(enum.IntEnum):
    """The kind of a failure, numbered as in satu.h."""

    INVALID_ARGUMENT = 1
    IO_ERROR = 2
    INVALID_MODEL = 3
    UNSUPPORTED = 4
    NO_MEMORY = 5
    BAD_DATA = 6
    CANCELLED = 7
    TIMED_OUT = 8
    DEVICE_ERROR = 10
    NOT_READY = 15  # No failure: a streaming model has taken its input, and has no outputs yet.


class Error(Exception):
    """A refused file, input or run. The text names the cause and `status` its kind."""

    def __init__(self, message: str, status: Status = Status.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status


# An exception cannot cross the C library, so a custom operator's waits here for the failure that it causes.
_held = threading.local()


def hold(exception: BaseException) -> str:
    """Keeps a callback's exception for `from_native`, and returns the text to fail with."""
    _held.exception = exception
    return f"{type(exception).__name__}: {exception}"


def from_native(message: str, status: int) -> BaseException:
    """The exception that the extension raises for a failed call."""
    error = Error(message, Status(status))
    held: BaseException | None = vars(_held).pop("exception", None)
    if held is not None and not isinstance(held, Exception):
        return held  # KeyboardInterrupt and SystemExit stay what they are.
    if held is not None and type(held).__name__ in message:
        error.__cause__ = held
    return error
