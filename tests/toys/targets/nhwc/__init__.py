from netferry.ir import Layout

from toys.toy_target import toy_target

TARGET = toy_target(lambda node: Layout((0, 2, 3, 1)) if node.rank == 4 else None)
