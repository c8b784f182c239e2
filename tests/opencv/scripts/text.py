"""The text models, on small Caffe networks that turn an image's brightness into their maps."""

import cv2
import numpy as np
from recording import record

HEAD = 'input: "data" input_shape { dim: 1 dim: 3 dim: 64 dim: 96 } '


def net(layers, blobs):
    made = cv2.dnn.readNetFromCaffe(np.frombuffer((HEAD + layers).encode(), np.uint8))
    for name, values in blobs.items():
        made.getLayer(made.getLayerId(name)).blobs = [np.float32(each) for each in values]
    return made


def conv(name, outputs, size):
    params = f"num_output: {outputs} kernel_size: {size} stride: {size}"
    return (
        f'layer {{ name: "{name}" type: "Convolution" bottom: "data" top: "{name}" convolution_param {{ {params} }} }} '
    )


def last(kind, bottom, params=""):
    return f'layer {{ name: "{kind}" type: "{kind}" bottom: "{bottom}" top: "{kind}" {params} }} '


frame = np.zeros((128, 240, 3), np.uint8)
frame[20:50, 30:130], frame[80:110, 100:220] = 255, 200
random = np.random.RandomState(0)

maps = {
    "geometry": [random.rand(5, 3, 4, 4) / 50, [[5, 9, 5, 9, 0]]],
    "scores": [random.rand(1, 3, 4, 4) / 25, [[0]]],
}
east = cv2.dnn_TextDetectionModel_EAST(net(conv("geometry", 5, 4) + conv("scores", 1, 4), maps))
east.setConfidenceThreshold(0.6).setNMSThreshold(0.1).setInputParams(1 / 255, (96, 64))
record("east", (east.detect(frame), east.getNMSThreshold()))
record("east rectangles", east.detectTextRectangles(frame)[1])

flat = last("Reshape", "text", "reshape_param { shape { dim: 64 dim: 96 } }")
db = cv2.dnn_TextDetectionModel_DB(net(conv("text", 1, 1) + flat, {"text": [np.full((1, 3, 1, 1), 1 / 3), [[0]]]}))
db.setBinaryThreshold(0.3).setUnclipRatio(1.5).setInputParams(1 / 255, (96, 64))
record("db", db.detect(frame))

steps = last("Permute", "letters", "permute_param { order: 2 order: 3 order: 0 order: 1 }")
steps += last("Reshape", "Permute", "reshape_param { shape { dim: -1 dim: 1 dim: 5 } }")
reader = cv2.dnn_TextRecognitionModel(
    net(conv("letters", 5, 16) + steps, {"letters": [random.randn(5, 3, 16, 16), [[0] * 5]]})
)
reader.setVocabulary(list("abcd")).setInputParams(1 / 255, (96, 64), (100, 100, 100))
for way in ("CTC-greedy", "CTC-prefix-beam-search"):
    record(way, reader.setDecodeType(way).recognize(frame))
