"""One layer being built: its parameters, its weights, and what it learns of the network's inputs."""

from dataclasses import dataclass, field

from netferry import ops
from netferry.errors import Error, require
from netferry.ir import Input, Node, Shape, Weights, constant, is_open, shape_text
from netferry.readers.caffe.fields import Fields
from netferry.readers.caffe.store import Store
from netferry.readers.caffe.structure import Entry

Ranges = dict[str, tuple[float, float] | None]


@dataclass(eq=False)
class Layer:
    """`params` is the block that belongs to its type. `ranges` collects the inputs that are no images."""

    entry: Entry
    params: Fields
    store: Store
    ranges: Ranges
    obstacles: list[Error] = field(default_factory=list)
    taken: list[Weights] = field(default_factory=list)

    def weights(self, *wanted: tuple[Shape, str]) -> list[Weights]:
        """Its blobs, each from its shape and the name of its filler.

        Zeros stand in for those that cannot be had, so that the layers after this one are checked too.
        """
        self.taken = [Weights.filled(shape, 0) for shape, _ in wanted]
        # An unspelt filler is Caffe's default, which only a bias may keep.
        fillers = [
            self.params.child(name) if self.params.has(name) or (index and name == "bias_filler") else None
            for index, (_, name) in enumerate(wanted)
        ]
        try:
            self.taken = self.store.take(self.entry, [shape for shape, _ in wanted], fillers)
        except Error as error:
            self.obstacles.append(error)
        return self.taken

    def blobs(self, *wanted: tuple[Shape, str]) -> list[Node]:
        return [constant(weights) for weights in self.weights(*wanted)]

    def axis(self, x: Node, default: int, name: str = "axis") -> int:
        axis = self.params.integer(name, default)
        if not -x.rank <= axis < x.rank:
            raise self.params.error(name, f"`{name}` is {axis}, and a blob of {shape_text(x.shape)} has no such axis")
        return axis % x.rank

    def spatial(self, name: str, rank: int, default: int | None, stem: str = "") -> Shape:
        """One value for each spatial axis: from `name`, or from its forms that end in _h and _w."""
        least, pair = int(default != 0), [f"{stem or name}_{axis}" for axis in "hw"]
        values = self.params.integers(name, least)
        if self.params.has(*pair):
            if values or rank != 2:
                raise self.params.error(name, f"`{pair[0]}` and `{pair[1]}` need a 2-D map and no `{name}`")
            return tuple(self.params.integer(each, None if least else 0, least) for each in pair)
        values = values or [self.params.integer(name, default)]
        if len(values) not in (1, rank):
            raise self.params.error(name, f"there are {len(values)} `{name}` for {rank} spatial axes")
        return tuple(values * rank if len(values) == 1 else values)

    def expects(self, x: Node, bounds: tuple[float, float] | None) -> None:
        """Note that x holds indices or coordinates, if it is an input."""
        while isinstance(x.op, ops.Identity | ops.Reshape | ops.Transpose | ops.Slice):
            x = x.inputs[0]
        if isinstance(x.op, Input):
            known = self.ranges.get(x.op.label)
            self.ranges[x.op.label] = min(known, bounds) if known and bounds else known or bounds


def require_fixed(sizes: int | Shape, what: str) -> None:
    require(not is_open(sizes), f"this layer fixes {what}, which cannot stay open", "Convert with that size fixed")
