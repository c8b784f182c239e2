"""A few lines of Python that run an artefact, for the summary after a conversion."""

from netferry.results import Conversion

_ONNX = {
    None: (
        "import onnxruntime",
        "outputs = onnxruntime.InferenceSession({path}).run(None, {feeds})",
    ),
    "opencv": (
        "import cv2",
        "net = cv2.dnn.readNetFromONNX({path})",
        "for name, array in {feeds}.items():",
        "    net.setInput(array, name)",
        "outputs = net.forward({outputs})",
    ),
}
_OPENVINO = ("import openvino", 'outputs = openvino.Core().compile_model({path}, "CPU")({feeds})')
_LINES = {
    "openvino": _OPENVINO,
    "caffe": (
        "import caffe",
        "outputs = caffe.Net({path}, caffe.TEST, weights={companion}).forward(**{feeds})",
    ),
    "torch": (
        "import runpy, torch",
        'model = runpy.run_path({path})["load"]()',
        "outputs = model(*map(torch.from_numpy, {feeds}.values()))",
    ),
    "tensorrt": (
        "import torch, tensorrt as trt  # Or tensorrt_rtx, if that built it.",
        'engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(open({path}, "rb").read())',
        "context = engine.create_execution_context()",
        "inputs = {{name: torch.from_numpy(array).cuda() for name, array in {feeds}.items()}}",
        "assert all(context.set_input_shape(name, tuple(tensor.shape)) for name, tensor in inputs.items())",
        'outputs = [torch.empty(tuple(context.get_tensor_shape(name)), device="cuda") for name in {outputs}]',
        "context.execute_v2([tensor.data_ptr() for tensor in [*inputs.values(), *outputs]])",
    ),
}


def usage_lines(result: Conversion, consumer: str | None) -> list[str]:
    """The inputs are `x`, or `x[0]`, `x[1]` and so on. Names go in as Python literals, so they stay text."""
    lines = _LINES.get(result.target) or {**_ONNX, "openvino": _OPENVINO}.get(consumer, _ONNX[None])
    arrays = ["x"] if len(result.inputs) == 1 else [f"x[{index}]" for index in range(len(result.inputs))]
    feeds = ", ".join(f"{port.name!a}: {array}" for port, array in zip(result.inputs, arrays, strict=True))
    values = {
        "path": repr(str(result.files[0])),
        "companion": repr(str(result.files[-1])),
        "feeds": f"{{{feeds}}}",
        "outputs": ascii([port.name for port in result.outputs]),
    }
    return [line.format(**values) for line in lines]
