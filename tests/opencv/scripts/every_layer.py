"""Each layer of each network that a JSON file lists: its name, type, blobs and result."""

import json

import cv2
import numpy as np
from recording import arguments, describe, record

with open(arguments[0]) as file:
    networks = json.load(file)
for name, (files, inputs) in networks.items():
    net = cv2.dnn.readNet(*files)
    net.enableFusion(False)
    record(name, describe(net))
    layers = [net.getLayer(layer) for layer in net.getLayerNames()]
    record(f"{name} blobs", [layer.blobs for layer in layers if layer.type != "Region" and "crop" not in layer.name])
    for port, shape in inputs.items():
        net.setInput(np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32), port)
    for layer, tops in zip(layers, net.forwardAndRetrieve(net.getLayerNames()), strict=True):
        # OpenCV 4 reuses the memory of all but a layer's first result, and adds indices to a max pooling's.
        record(f"{name} {layer.name}", (tops[0], [top.shape for top in tops if layer.type != "Pooling"]))
    record(f"{name} last", net.forward())
