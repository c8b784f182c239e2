import cv2
import numpy as np
from recording import arguments, describe, picture, record

net = cv2.dnn.readNetFromCaffe(*arguments)
record("layers", describe(net))
frame = picture(320, 240)
net.setInput(cv2.dnn.blobFromImage(frame, 0.0157, (300, 300), (104.0, 177.0, 123.0)))
detections = net.forward()
record("detections", detections)
record("boxes", [(row[3:7] * np.array([320, 240, 320, 240])).astype("int") for row in detections[0, 0, :5]])

model = cv2.dnn_DetectionModel(*arguments)
model.setInputScale(0.0157)
model.setInputMean((104.0, 177.0, 123.0))
record("detect", model.detect(frame, 0.1))

net = cv2.dnn.readNetFromCaffe(*arguments)  # OpenCV 4 would keep the priors' steps from the first size.
net.setInput(cv2.dnn.blobFromImages([frame, picture(99, 99, 1)], size=(160, 128)), "data", 1 / 64, (127, 127, 127))
record("batch", net.forward("detection_out"))

model = cv2.dnn_DetectionModel(net)
model.setInputScale(0.0157)
model.setInputMean((104.0, 177.0, 123.0))
record("detect at the size last fed", model.detect(frame, 0.1))
