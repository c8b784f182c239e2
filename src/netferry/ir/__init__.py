"""The graph: nodes, lazy weights, open sizes, NumPy evaluation and the rewrite driver."""

from netferry.ir.evaluate import evaluate, evaluate_nodes
from netferry.ir.names import Names
from netferry.ir.network import Network, Original, OutputMeaning, Rewrite, reachable
from netferry.ir.node import Constant, Input, InputMeaning, Node, Op, constant
from netferry.ir.rewrite import Context, Rule, only_where, rewrite
from netferry.ir.sizes import Shape, Size, is_open, larger, open_axis, same, shape_text, smaller, spell
from netferry.ir.weights import BOOL, FLOAT, HALF, INDEX, LOWEST, Array, DType, Weights

__all__ = [
    "BOOL",
    "FLOAT",
    "HALF",
    "INDEX", "LOWEST",
    "Array",
    "Constant",
    "Context",
    "DType",
    "Input",
    "InputMeaning",
    "Names",
    "Network",
    "Node",
    "Op",
    "Original",
    "OutputMeaning",
    "Rewrite",
    "Rule",
    "Shape",
    "Size",
    "Weights",
    "constant",
    "evaluate",
    "evaluate_nodes",
    "is_open",
    "larger",
    "only_where", "open_axis",
    "reachable",
    "rewrite",
    "same",
    "shape_text",
    "smaller",
    "spell",
]  # fmt: skip
