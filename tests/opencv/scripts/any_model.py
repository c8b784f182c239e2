"""Networks through `readNet`, each after its input's shape: their outputs' names, order, shapes and values."""

import cv2
import numpy as np
from recording import arguments, record

for index, (shape, model, config) in enumerate(zip(arguments[::3], arguments[1::3], arguments[2::3], strict=True)):
    net, shape = cv2.dnn.readNet(model, config), tuple(map(int, shape.split("x")))
    net.setInput(np.random.RandomState(0).uniform(0, 1, shape).astype(np.float32))
    names = net.getUnconnectedOutLayersNames()
    record(f"{index} outputs", (names, [net.getLayer(net.getLayerId(name)).type for name in names]))
    record(f"{index} results", net.forward(names))
    record(f"{index} last", net.forward())
    if model.endswith(".t7"):
        record(f"{index} layers", net.getLayerNames())
