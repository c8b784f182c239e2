import cv2
import numpy as np
from recording import arguments, describe, picture, record

net = cv2.dnn.readNetFromCaffe(*arguments)
points = np.random.RandomState(0).randint(-90, 100, (313, 2)).transpose().reshape(2, 313, 1, 1)
net.getLayer(net.getLayerId("class8_ab")).blobs = [points.astype("float32")]
net.getLayer(net.getLayerId("conv8_313_rh")).blobs = [np.full([1, 313], 2.606, dtype="float32")]
record("layers", describe(net))

lightness = picture(48, 40)[:, :, 0].astype("float32") / 64 - 2
net.setInput(cv2.dnn.blobFromImage(lightness))
record("ab", net.forward()[0].transpose((1, 2, 0)))
record("by name", net.forward("class8_ab"))
