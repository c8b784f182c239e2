"""The command line: parse, call the library, print."""

import gc
import importlib
import logging
import signal
import sys
from collections.abc import Sequence

from netferry.cli.arguments import parser
from netferry.errors import Error
from netferry.system import checksums, progress

EXIT_DIFFERS, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130


def launch() -> int:
    """The process's entry. A polite kill tidies up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports and networks are many objects that live to the end. Searching them for cycles took an eighth of a run.
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    given = parser().parse_args(arguments)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logging.getLogger("netferry").addHandler(handler)
    shown = progress.visible.set(sys.stderr.isatty() and not given.quiet)
    try:
        with checksums.head_start([given.model, given.weights] if given.command == "convert" else []):
            passed = importlib.import_module(f"{__name__}.{given.command}").run(given)
        return 0 if passed else EXIT_DIFFERS
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except MemoryError:
        print("error: this machine has too little memory for the model. Try a smaller --input-shape", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return EXIT_INTERRUPTED
    finally:
        progress.visible.reset(shown)
        logging.getLogger("netferry").removeHandler(handler)
