"""The installed OpenCV, and errors that scripts can catch as its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from netferry.errors import Error
from netferry.system import runtimes

cv2 = runtimes.load("cv2")
MAJOR_VERSION = int(cv2.__version__.partition(".")[0])
# OpenCV 5 dropped the Halide backend, which its samples list among their choices, and moved the layouts to `cv2`.
LOST_CONSTANTS = {"DNN_BACKEND_HALIDE": 1} | {key: vars(cv2)[key] for key in vars(cv2) if key.startswith("DNN_LAYOUT_")}
NATIVE: dict[str, Any] = {**LOST_CONSTANTS, **vars(cv2.dnn)}  # `cv2.dnn` as it was before any patch.
UNSPECIFIED, BAD_ARGUMENT, NOT_FOUND, NOT_IMPLEMENTED = -2, -5, -204, -213


class DnnError(Error, cv2.error):  # type: ignore[name-defined,misc]
    """Both a `netferry.Error` and a `cv2.error`, with the attributes of the latter."""

    file = func = ""
    line = 0

    def __init__(self, message: str, code: int = UNSPECIFIED) -> None:
        super().__init__(message)
        self.msg = self.err = message
        self.code = code

    def __str__(self) -> str:
        return self.msg


def failure(cause: str, cure: str = "", code: int = UNSPECIFIED) -> DnnError:
    return DnnError(str(Error(cause, cure)), code)


@contextmanager
def as_cv_errors() -> Iterator[None]:
    try:
        yield
    except DnnError:
        raise
    except Error as error:
        note = ". The options named here are those of `netferry convert`" if " --" in str(error) else ""
        raise DnnError(f"{error}{note}") from error.__cause__
