"""Which program runs an input: one built for its shape, or one with open sizes."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress

from netferry.errors import Error
from netferry.ir import Array, Shape
from netferry.opencv._backends import Backend
from netferry.opencv._cv import cv2
from netferry.opencv._origin import Origin
from netferry.opencv._program import Program, collector_paused, open_program
from netferry.system import forks

MOST_PROGRAMS = 64
FEWEST_PROGRAMS = 2
MOST_BYTES = 2**30
STEADY_RUNS = 30  # After so many runs in a row, a shape gets a program of its own, which is faster.

# The layers that a program gives, and each input's shape with None on the open axes.
_Key = tuple[tuple[str, ...], tuple[tuple[int | None, ...], ...]]


def _open_keys(layers: tuple[str, ...], shapes: Mapping[str, Shape]) -> dict[str, _Key]:
    """By the choice of `--dynamic`, the narrowest first."""
    shape, *others = shapes.values()
    sizes: dict[str, _Key] = {"size": (layers, ((None, shape[1], None, None),))} if len(shape) == 4 else {}
    return {} if others else {"batch": (layers, ((None, *shape[1:]),)), **sizes}


class Programs:
    """The first shape gets its own program. From the second on, one program takes them all, if the network allows."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._kept: OrderedDict[_Key, Program] = OrderedDict()  # The most recently used last.
        self._refused: set[_Key] = set()
        self._unproven: dict[_Key, tuple[_Key, Callable[[], None]]] = {}  # With the shapes that each was built at.
        self._latest: _Key = ((), ())
        self._runs_in_a_row = 0

    def run(
        self, origin: Origin, feeds: Mapping[str, Array], layers: tuple[str, ...], backend: Callable[[], Backend]
    ) -> tuple[dict[str, list[Array]], int]:
        """Each layer's results, and the ticks that they took, without building."""
        if any(map(forks.lost_threads, self._kept.values())):
            self.clear()
        shapes = {name: feeds[name].shape for name in origin.inputs}
        fixed: _Key = (layers, tuple(shapes.values()))
        self._runs_in_a_row = self._runs_in_a_row + 1 if fixed == self._latest else 1
        self._latest = fixed
        is_steady = self._runs_in_a_row > STEADY_RUNS
        if fixed not in self._kept and not is_steady and (key := self._opened(origin, shapes, fixed, backend)):
            with suppress(Error):  # Building for this shape says which layer cannot take it.
                return self._timed(key, feeds)
        if fixed not in self._kept:
            with collector_paused():
                self._keep(fixed, Program(origin.graph(shapes).cut(layers), backend()))
        return self._timed(fixed, feeds)

    def _timed(self, key: _Key, feeds: Mapping[str, Array]) -> tuple[dict[str, list[Array]], int]:
        self._kept.move_to_end(key)
        start = cv2.getTickCount()
        return self._kept[key].run(feeds), cv2.getTickCount() - start

    def _opened(
        self, origin: Origin, shapes: Mapping[str, Shape], fixed: _Key, backend: Callable[[], Backend]
    ) -> _Key | None:
        layers = fixed[0]
        keys = _open_keys(layers, shapes)
        for key in keys.values():
            if key in self._kept and self._takes(key, fixed):
                return key
        for axes, key in keys.items():
            if key not in self._refused and any(_covers(key, each) for each in self._kept):
                with suppress(Error), collector_paused():
                    program, prove = open_program(origin, shapes, layers, axes, backend())
                    self._unproven[key] = fixed, prove
                    self._keep(key, program)
                    return key
                self._refused.add(key)
        return None

    def _takes(self, key: _Key, fixed: _Key) -> bool:
        """An open program is proven when it first meets other shapes than it was built at. Many never do."""
        if key not in self._unproven or self._unproven[key][0] == fixed:
            return True
        _, prove = self._unproven[key]
        try:
            with collector_paused():
                prove()
        except Error:
            del self._kept[key]
            self._refused.add(key)
            return False
        del self._unproven[key]
        return True

    def _keep(self, key: _Key, program: Program) -> None:
        """Makes room first: older programs go if an open one covers them, or if there are too many."""
        for other in list(self._kept):
            if any(each != other and _covers(each, other) for each in [*self._kept, key]):
                del self._kept[other]
        while len(self._kept) >= FEWEST_PROGRAMS and self._has_no_room_for(program):
            self._kept.popitem(last=False)
        program.start()  # Last, so that the old sessions are gone by then.
        self._kept[key] = forks.owns_threads(program)

    def _has_no_room_for(self, program: Program) -> bool:
        nbytes = sum(each.nbytes for each in [*self._kept.values(), program])
        return len(self._kept) >= MOST_PROGRAMS or nbytes > MOST_BYTES


def _covers(wide: _Key, narrow: _Key) -> bool:
    a, b = ([size for shape in shapes for size in shape] for _, shapes in (wide, narrow))
    return wide[0] == narrow[0] and len(a) == len(b) and all(x in (None, y) for x, y in zip(a, b, strict=True))
