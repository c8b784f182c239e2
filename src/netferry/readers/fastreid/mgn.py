"""MGN: a ResNet that forks inside its third stage into three branches, two of which are also cut into stripes."""

from dataclasses import replace

from netferry import ops
from netferry.errors import at, here, require
from netferry.ir import Node, smaller
from netferry.readers.fastreid.backbones import resnet
from netferry.readers.fastreid.heads import head
from netferry.readers.fastreid.modules import Module, module
from netferry.readers.fastreid.settings import Settings


@module("Sequential")
def _trunk(m: Module, x: Node, plan: resnet.Plan) -> Node:
    x = resnet.stem(m / 0, m / 1, m / 3, x, plan)
    for stage in (0, 1):
        x = resnet.run(m / (4 + stage), x, plan, plan.places(stage))
    return resnet.block(m / 6, x, plan, plan.places(2)[0])


def _branch(m: Module, x: Node, plan: resnet.Plan) -> Node:
    x = resnet.run(m / 0, x, plan, plan.places(2)[1:])
    return m.gives(resnet.run(m / 1, x, plan, plan.places(3)))


def _stripes(x: Node, count: int) -> list[Node]:
    """As `torch.chunk` cuts: the last one takes what is left."""
    height = x.shape[2]
    step = (height + count - 1) // count
    require(step * (count - 1) < height, f"a map {height} high does not give {count} stripes", "Use a taller input")
    return [ops.narrow(x, 2, step * index, smaller(step * (index + 1), height)) for index in range(count)]


def build(m: Module, x: Node, settings: Settings) -> Node:
    settings.backbone.choice("NAME", "build_resnet_backbone", {"build_resnet_backbone": None})
    settings.backbone.choice("DEPTH", "50x", dict.fromkeys(("50x", "101x")))
    plan = resnet.plan_for(m, settings)
    trunk = _trunk(m / "backbone", x, plan)
    wholes, parts = [], []
    for count in (1, 2, 3):
        branch = _branch(m / f"b{count}", trunk, plan if count == 1 else replace(plan, last_stride=1))
        wholes.append(head(m / f"b{count}_head", branch, settings))
        with at(replace(here(), layer=f"b{count}", kind="MGN")):
            stripes = _stripes(branch, count) if count > 1 else []
        parts += [head(m / f"b{count}{index}_head", stripe, settings) for index, stripe in enumerate(stripes, 1)]
    with at(replace(here(), layer="features", kind="MGN")):
        return (m / "features").gives(ops.concat(wholes + parts, 1))
