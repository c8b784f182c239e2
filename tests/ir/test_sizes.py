"""An open size's formula gives what plain integers give, at every size."""

import operator
import random

import pytest

from netferry import ops
from netferry.errors import Error, Location, at
from netferry.ir import Input, Network, is_open, larger, open_axis, open_sizes, same, smaller, spell

TOWARDS_ZERO = {"add": operator.add, "mul": operator.mul, "div": lambda a, b: int(a / b), "min": min, "max": max}


def formula(seed, a, b):
    chance, values = random.Random(seed), [a, b]
    for _ in range(7):
        x, y, k = chance.choice(values), chance.choice(values[:3]), chance.randint(1, 5)
        values.append(
            chance.choice([x + y, x * k, (x - k) // k + k + 1, x * y, x * y // y, smaller(x, y), larger(x, k)])
        )
    return values[-1]


@pytest.mark.parametrize("seed", range(200))
def test_a_formula_holds_at_other_sizes(seed):
    size = formula(seed, open_axis("height", 13, "x", 2), open_axis("width", 20, "x", 3))
    assert size == formula(seed, 13, 20)
    for sizes in [(1, 1), (7, 32), (19, 6)]:
        spelt = spell(size, int, lambda name, axis, sizes=sizes: sizes[axis - 2], lambda f, a, b: TOWARDS_ZERO[f](a, b))
        assert spelt == formula(seed, *sizes)


def test_formulas_stay_short():
    size = height = open_axis("height", 64, "x", 2)
    for _ in range(5):
        size = ((size + 2 - 3) // 2 + 1 + 2 - 3) // 1 + 1
    assert repr(size) == "div(height+31,32)"
    assert same(height * size * 85 // (size * 5), height * 17)
    assert not is_open(height - height) and not same(height, 64)


def test_a_size_that_loses_its_formula_is_caught_at_the_second_size():
    def build():
        x = Input("x", (open_axis("batch", open_sizes.trial_size("batch", 1), "x", 0), 4))()
        with at(Location("net.cfg", 7, "careless")):
            return Network({"x": x}, {"y": ops.Relu()(x) / int(x.shape[0])})

    with pytest.raises(Error, match=r"net\.cfg:7: layer careless"):
        open_sizes.require_same_graph(build(), open_sizes.at_second_size(build(), build))
