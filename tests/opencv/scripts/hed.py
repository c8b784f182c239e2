import cv2
from recording import arguments, describe, picture, record


class CentreCrop:
    def __init__(self, params, blobs):
        self.rows = self.columns = None

    def getMemoryShapes(self, inputs):
        (images, channels, *given), wanted = inputs[0], inputs[1][2:]
        starts = [(have - want) // 2 for have, want in zip(given, wanted, strict=True)]
        self.rows, self.columns = (slice(start, start + want) for start, want in zip(starts, wanted, strict=True))
        return [[images, channels, *wanted]]

    def forward(self, inputs):
        return [inputs[0][:, :, self.rows, self.columns]]


def edges(net, size):
    net.setInput(cv2.dnn.blobFromImage(picture(*size), 1 / 64, size, (104.00698793, 116.66876762, 122.67891434)))
    return net.forward()


record("Caffe's crop", edges(cv2.dnn.readNetFromCaffe(*arguments), (40, 32)))
net = cv2.dnn.readNetFromCaffe(*arguments)
cv2.dnn_registerLayer("Crop", CentreCrop)
record("layers", describe(net))
record("edges", edges(net, (40, 32)))
record("another size", edges(net, (27, 45)))
record("the first again", edges(net, (40, 32)))
record("sides", net.forward(net.getUnconnectedOutLayersNames()))
