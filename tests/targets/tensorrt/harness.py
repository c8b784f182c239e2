"""The two ways into TensorRT, each ending in the interpreter."""

from netferry.options import WriteOptions
from netferry.targets import onnx, tensorrt

from support.graphs import assert_results, feeds_for
from targets.tensorrt.interpreter import Interpreter


def interpreter(definition):
    made = Interpreter(definition.trt, definition.network)
    made.owner = definition  # It holds the weights.
    return made


def by_api(network, build=True, **options):
    options = WriteOptions(**options)
    prepared = tensorrt.prepare(network, options)
    definition = tensorrt.define(prepared, options)
    if build:
        assert tensorrt.build(definition, tensorrt.profile.bounds(prepared, tensorrt.TABLE, options)).nbytes
    return interpreter(definition)


def parsed(model, build=True, shapes=None):
    """An ONNX model through TensorRT's own parser. Open inputs are given `shapes`."""
    library = next(tensorrt.working())
    trt, builder = library.trt, library.builder()
    network = library.network(builder)
    parser = trt.OnnxParser(network, library.logger)
    assert parser.parse(model), parser.get_error(0)
    if build:
        config, profile = builder.create_builder_config(), builder.create_optimization_profile()
        inputs = [network.get_input(index) for index in range(network.num_inputs)]
        for index, tensor in enumerate(inputs):
            profile.set_shape(tensor.name, *[shapes[index] if shapes else tensor.shape] * 3)
        config.add_optimization_profile(profile)
        assert builder.build_serialized_network(network, config) is not None, library.first_error
    made = Interpreter(trt, network)
    made.owner = builder, parser
    return made


def by_parser(network, build=True, **options):
    options = WriteOptions(for_="tensorrt", **options)
    model = onnx.serialize(onnx.prepare(network, options), options)
    return parsed(model, build, [node.shape for node in network.inputs.values()])


def assert_computes(made, *networks, tolerance=1e-4):
    for network in networks:
        feeds = feeds_for(network)
        assert_results(network, made.run(feeds), feeds, tolerance)


def assert_matches_case(made, case):
    case.check(made.run({tensor.name: array for tensor, array in zip(made.inputs, case.arrays, strict=True)}))
