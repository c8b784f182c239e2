"""Progress bars on standard error. Silent unless the command line turns them on for a terminal."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from netferry.errors import printable

T = TypeVar("T")
visible: ContextVar[bool] = ContextVar("visible", default=False)
_PATIENCE = 0.7  # Seconds. Quick work shows no bar, and does not pay for importing rich.


@contextmanager
def bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done so far. Bars inside a bar stay hidden."""
    if not visible.get():
        yield lambda done: None
        return
    started = time.monotonic()
    show: Callable[[float], None] | None = None
    with ExitStack() as stack:
        visible.set(False)
        stack.callback(visible.set, True)

        def update(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() - started > _PATIENCE:
                show = stack.enter_context(_rich_bar(label, total))
            if show is not None:
                show(done)

        yield update


@contextmanager
def _rich_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(printable(label)), total=total)
        yield lambda done: progress.update(task, completed=done)


def track(items: Collection[T], label: str) -> Iterator[T]:
    with bar(label, len(items)) as update:
        for done, item in enumerate(items):
            update(done)
            yield item
