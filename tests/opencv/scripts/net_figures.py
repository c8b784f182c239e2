"""The methods that tell of a net's shapes and size, and the other names for its inputs."""

import cv2
import numpy as np
from recording import arguments, outcome, record

for index, (model, weights) in enumerate(zip(arguments[::2], arguments[1::2], strict=True)):
    net, shape = cv2.dnn.readNet(model, weights), [(1, 1, 28, 28), (1, 3, 32, 32)][index]
    record(f"{index} shapes", net.getLayersShapes(shape)[:: index + 1])  # OpenCV feeds [yolo] the image as well.
    record(f"{index} memory", (net.getMemoryConsumption(shape)[index:], net.getMemoryConsumption(1, shape)))
    record(f"{index} work", net.getFLOPS([shape]) > net.getFLOPS(1, shape) > 0)
    net.setInputsNames(["image"])
    net.setInputShape("image", shape)
    record(f"{index} old name", outcome(net.setInput, np.ones(shape, np.float32), "data"))
    net.setInput(np.ones(shape, np.float32), "image")
    record(f"{index} result", net.forward())
    record(f"{index} drawing", net.dump().startswith("digraph"))
record("layouts", [getattr(cv2.dnn, f"DNN_LAYOUT_{name}") for name in ("NCHW", "NHWC", "ND", "UNKNOWN")])
