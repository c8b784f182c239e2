"""Writes small networks to LiteRT, runs them in its newest and oldest releases, and reads files with its own schema."""

from contextlib import closing

from netferry import targets
from netferry.targets.base import RunOptions

from support import programs
from support.graphs import assert_results, feeds_for
from targets.small_networks import write


def run(path, feeds, old=False, **options):
    python = programs.tflite_python() if old else None
    with closing(targets.open(path, RunOptions(threads=1, oracle_path=python, **options))) as runner:
        assert runner.runtime.startswith("TensorFlow Lite 2.14" if old else "LiteRT")
        return runner.run(feeds)


def assert_matches(network, path, others=(), tolerance=1e-4, feeds=None, **options):
    """`others` is the same network at other sizes."""
    write(network, path, **options)
    for old in (False, True):
        for each in (network, *others):
            given = feeds or feeds_for(each)
            assert_results(each, run(path, given, old), given, tolerance)


def parsed(path):
    """The model as objects, with `operators` that have their names and tensors filled in."""
    schema = programs.module("ai_edge_litert.schema_py_generated")
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    model.operators = model.subgraphs[0].operators
    for operator in model.operators:
        operator.name = names[model.operatorCodes[operator.opcodeIndex].builtinCode]
        operator.tensors = [model.subgraphs[0].tensors[index] for index in [*operator.inputs, *operator.outputs]]
    return model


def operators(path):
    return [operator.name for operator in parsed(path).operators]


def interpreter(path):
    loaded = programs.module("ai_edge_litert.interpreter").Interpreter(str(path))
    loaded.allocate_tensors()
    return loaded


def runs_wholly_in_xnnpack(path):
    loaded = interpreter(path)
    delegated = [step for step in loaded._get_ops_details() if step["op_name"] == "DELEGATE"]
    [given], results = loaded.get_input_details(), {port["index"] for port in loaded.get_output_details()}
    return len(delegated) == 1 and given["index"] in delegated[0]["inputs"] and results == set(delegated[0]["outputs"])
