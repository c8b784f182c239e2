from netferry.ir import Layout

from toys.toy_target import toy_target

TARGET = toy_target(lambda node: Layout(tuple(range(node.rank)), batch=False))
