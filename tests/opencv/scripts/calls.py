"""The forms that each call takes, and those that it refuses."""

from pathlib import Path

import cv2
import numpy as np
from recording import arguments, outcome, record

cfg, weights = arguments
text, data = (np.fromfile(path, np.uint8) for path in arguments)
x = np.random.RandomState(0).uniform(0, 4, (1, 3, 32, 32)).astype(np.float32)


def run(net, *given, **keywords):
    net.setInput(*(given or [x]), **keywords)
    return net.forward()


for label, net in {
    "Path": cv2.dnn.readNetFromDarknet(cfgFile=Path(cfg), darknetModel=Path(weights)),
    "buffers": cv2.dnn.readNetFromDarknet(text, data),
    "named buffers": cv2.dnn.readNetFromDarknet(bufferCfg=text, bufferModel=data),
    "readNet": cv2.dnn.readNet(cfg, weights),
    "readNet by keyword": cv2.dnn.readNet(model=weights, config=cfg, framework="Darknet"),
    "readNet from buffers": cv2.dnn.readNet("darknet", data, text),
}.items():
    record(label, run(net))

net = cv2.dnn.readNetFromDarknet(cfg, weights)
record("no input", outcome(net.forward))
record("is a net", (isinstance(net, cv2.dnn.Net), isinstance(net, cv2.dnn_Net), net.empty()))
record("types", (net.getLayerTypes(), net.getLayersCount("Convolution"), net.getLayer(0).name, net.getLayer(0).type))
record("ids", [net.getLayerId(name) for name in ("_input", "data", "conv_0", "yolo_10", "other")])
record("inputs", [net.getLayer(0).outputNameToIndex(name) for name in ("data", "im_info")])
record("unknown layers", [outcome(net.getLayer, key) for key in (-1, 99, "other")])
record("cfg alone", cv2.dnn.readNetFromDarknet(cfg).getLayerNames())
record("missing", [outcome(cv2.dnn.readNet, "a.cfg", "a.weights"), outcome(cv2.dnn.readNetFromCaffe, "a.prototxt")])
record("unknown input", outcome(net.setInput, x, "other"))
record("scale and mean", run(net, x, "data", 0.5, (1, 2, 3)))
record("lone mean", run(net, x, mean=2))
record("uint8", run(net, x.astype(np.uint8), scalefactor=0.25, mean=(1, 1, 1)))
record("strided", run(net, x.transpose(0, 1, 3, 2)))
record("unfit", [outcome(run, net, blob) for blob in (x[0], x[:, :1], x[:0], x[..., :24])])

blob = x.copy()
net.setInput(blob)
blob += 1
first = net.forward("yolo_5")
run(net, blob)
record("nothing is shared", first)
record("names", [net.forward(""), net.forward([]), net.forward(("yolo_10", "yolo_5")), net.forward(["conv_4"])])
record("keywords", [net.forward(outputName="conv_4"), net.forward(outBlobNames=["conv_4"])])
record("output blobs", [net.forward(None, "conv_4"), net.forward([], "conv_4"), net.forward(outputBlobs=None)])
record("unknown names", [outcome(net.forward, name) for name in ("other", "data", "_input", ["yolo_5", "other"], 1)])
ticks, by_layer = net.getPerfProfile()
record("profile", (type(ticks).__name__, ticks > 0, by_layer.shape, by_layer.dtype.name, bool(by_layer.sum() == ticks)))

net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.getLayer("conv_0").blobs = [net.getParam("conv_0") * -1]
net.setParam(net.getLayerId("conv_9"), 1, net.getParam("conv_9", 1) + 1)
record("new weights", run(net))
