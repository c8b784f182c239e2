"""`python -m netferry.opencv script.py ...` runs a script with `cv2` patched."""

import os
import runpy
import sys

from netferry.opencv import patch

_USAGE = """usage: python -m netferry.opencv (SCRIPT | -m MODULE) [ARGUMENT ...]

Runs a Python program with the Caffe and Darknet readers put back into cv2.dnn."""


def _main(arguments: list[str]) -> int:
    patch()
    match arguments:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if os.path.exists(script):
            sys.argv = arguments
            # As under `python script.py`, imports start at the script's folder, not at the current one.
            if not getattr(sys.flags, "safe_path", sys.flags.isolated):
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            runpy.run_path(script, run_name="__main__")
        case _:
            print(f"error: there is no script {arguments[0]!r}\n{_USAGE}" if arguments else _USAGE, file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
