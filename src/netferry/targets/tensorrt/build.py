"""From a network definition to a serialised engine."""

import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from netferry.errors import Error, Location
from netferry.ir import Shape
from netferry.system import progress
from netferry.targets.tensorrt.definition import Definition


def _monitor(trt: Any, update: Callable[[float], None], interrupted: threading.Event) -> Any:
    """Reports TensorRT's nested phases as one share of the whole."""
    lock = threading.Lock()
    phases: dict[str, list[int]] = {}  # Steps done and steps in all, outermost first.
    furthest = 0.0

    def phase_start(_: object, name: str, parent: str | None, steps: int) -> None:
        with lock:
            phases[name] = [0, max(steps, 1)]

    def phase_finish(_: object, name: str) -> None:
        with lock:
            phases.pop(name, None)

    def step_complete(_: object, name: str, step: int) -> bool:
        nonlocal furthest
        with lock:
            if name in phases:
                phases[name][0] = step + 1
            share = 0.0
            for done, steps in reversed(phases.values()):
                share = min((done + share) / steps, 1)
            update(furthest := max(furthest, share))
        return not interrupted.is_set()

    methods = {method.__name__: method for method in (phase_start, phase_finish, step_complete)}
    return type("Monitor", (trt.IProgressMonitor,), methods)()


@contextmanager
def _deferring_interrupts() -> Iterator[threading.Event]:
    """TensorRT swallows what a callback raises, so Ctrl-C or a polite kill asks it to stop, and is raised after."""
    interrupted = threading.Event()
    may_handle = signal.valid_signals() if threading.current_thread() is threading.main_thread() else ()
    ours = [number for number in may_handle if signal.getsignal(number) is signal.default_int_handler]
    for number in ours:
        signal.signal(number, lambda number, frame: interrupted.set())
    try:
        yield interrupted
    finally:
        for number in ours:
            signal.signal(number, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt


def _blamed(message: str, sources: dict[str, Location]) -> Location | None:
    """The source of the last layer that a message names: the others are its inputs."""
    message = re.sub(r"ForeignNode\[.*?\.\.\..*?\]", "", message)  # The two ends of a whole stretch of layers.
    for name in reversed(sources):
        # A bare word or number in the message may be no name at all. The compiler adds suffixes such as "_bias".
        distinct = name in message and not name.isalpha() and not name.isdigit()
        if distinct and re.search(rf"(?<![\w/]){re.escape(name)}(?![^\W_]|_\d)", message):
            return sources[name]
    return None


def build(definition: Definition, bounds: Mapping[str, tuple[Shape, ...]]) -> Any:
    """The engine, as a buffer."""
    library, trt, builder = definition.library, definition.trt, definition.builder
    with library.listening(), progress.bar("Building the engine", 1) as update:
        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # It is on by default, and rounds float32 products to 10 bits.
        if bounds:
            profile = builder.create_optimization_profile()
            for name, shapes in bounds.items():
                profile.set_shape(name, *shapes)
            config.add_optimization_profile(profile)
        with _deferring_interrupts() as interrupted:
            config.progress_monitor = monitor = _monitor(trt, update, interrupted)
            engine = builder.build_serialized_network(definition.network, config)
        del config, monitor  # In this order: the configuration points to the monitor.
        if engine is None:
            cause = f"{library.title} cannot build the engine: {library.first_error}"
            raise Error(cause, location=_blamed(library.first_error, definition.sources))
    return engine
