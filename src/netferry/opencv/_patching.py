"""Puts the drop-in's names into `cv2`, here and in worker processes."""

from multiprocessing import spawn
from typing import Any

from netferry.opencv import _converting, _goturn, _models, _reading, _superres, _text, _versions
from netferry.opencv._cv import LOST_CONSTANTS, MAJOR_VERSION, cv2

_PREPARATION = spawn.get_preparation_data


def patch(*, version: str | None = None) -> None:
    """Give `cv2` back what OpenCV 5 removed. Calling it twice is harmless, and OpenCV 4 is left as it is.

    With a `version`, `cv2.__version__` reads so, and ids and indices have that version's shapes.
    """
    if version is not None:
        _versions.claim(version)
    if MAJOR_VERSION < 5 and not _versions.gives_columns():
        return
    for function in _reading.FUNCTIONS:
        setattr(cv2.dnn, function.__name__, function)
    for model in (*_models.MODELS, *_text.MODELS):
        setattr(cv2.dnn, model.__name__, model)
        setattr(cv2, f"dnn_{model.__name__}", model)
    if MAJOR_VERSION >= 5:
        vars(cv2.dnn).update(LOST_CONSTANTS)
        vars(cv2).update(_goturn.NAMES)
        _converting.install()
        _superres.install()


def patch_with_workers(version: str | None) -> None:
    """Spawned workers start patched too: they unpickle their preparation before they import the script."""

    class Patching:
        def __reduce__(self) -> tuple[Any, ...]:
            return patch_with_workers, (version,)

    patch(version=version)
    spawn.get_preparation_data = lambda name: {**_PREPARATION(name), "netferry": Patching()}
