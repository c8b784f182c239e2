"""A loop whose body is made of other ops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from netferry.errors import require
from netferry.ir import BOOL, Array, DType, Input, Node, Op, Shape, constant, evaluate_nodes, reachable


@dataclass(frozen=True)
class Body:
    """One trip: from a placeholder for each input of the loop to the next values of the carried ones."""

    placeholders: Sequence[Node]
    results: Sequence[Node]

    @property
    def nodes(self) -> list[Node]:
        return reachable(self.results, self.placeholders.__contains__)


@dataclass(frozen=True)
class Repeat(Op):
    """While its first input, a scalar, is true, `step(*inputs)` replaces the first `carried` inputs.

    It gives the last value of the second. No rewrite sees the body, so `step` keeps to ops that every target with
    loops has, and to none that needs an open size spelt out.
    """

    step: Callable[..., Sequence[Node]] = field(repr=False)
    carried: int

    discontinuous = True
    foldable = False

    def infer(self, proceed: Node, state: Node, *others: Node) -> Shape:
        require((proceed.shape, proceed.dtype) == ((), BOOL), "a loop's condition must be one boolean")
        return state.shape

    def result_type(self, *inputs: Node) -> DType:
        return inputs[1].dtype

    def body(self, *inputs: Node) -> Body:
        placeholders = [Input("", node.shape, node.dtype)() for node in inputs]
        return Body(placeholders, self.step(*placeholders))

    def compute(self, *arrays: Array) -> Array:
        body, values = self.body(*map(constant, arrays)), list(arrays)
        while values[0]:
            values[: self.carried] = evaluate_nodes(body.results, dict(zip(body.placeholders, values, strict=True)))
        return values[1]
