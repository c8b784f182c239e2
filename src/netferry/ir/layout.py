"""How an artefact stores a tensor, where that differs from the source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from netferry.ir.weights import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    """`order` lists the source's axes as they are stored. Without `batch`, the first of those is left out."""

    order: tuple[int, ...]
    batch: bool = True

    @property
    def inverse(self) -> tuple[int, ...]:
        return tuple(map(self.order.index, range(len(self.order))))

    def stored_axes(self, axes: Sequence[T]) -> tuple[T, ...]:
        return tuple(axes[axis] for axis in self.order[0 if self.batch else 1 :])

    def source_axes(self, axes: Sequence[T], batch: T) -> tuple[T, ...]:
        whole = axes if self.batch else [batch, *axes]
        return tuple(whole[axis] for axis in self.inverse)

    def fits(self, stored_rank: int) -> bool:
        return len(self.stored_axes(self.order)) == stored_rank

    def store(self, array: Array) -> Array:
        return array.transpose(self.order).reshape(self.stored_axes(array.shape)).copy()

    def restore(self, array: Array) -> Array:
        return (array if self.batch else array[None]).transpose(self.inverse)
