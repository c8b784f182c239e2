"""Mask R-CNN's two outputs, an SSD through DetectionModel, and EAST through its text model."""

import cv2
import numpy as np
from recording import arguments, picture, record

mask_text, mask_graph, ssd_text, ssd_graph, east = arguments
net = cv2.dnn.readNetFromTensorflow(*(np.fromfile(path, np.uint8) for path in (mask_graph, mask_text)))
for width in (96, 128, 112):
    net.setInput(cv2.dnn.blobFromImage(picture(width, 96), swapRB=True))
    record(f"masks at {width}", net.forward(["detection_out_final", "detection_masks"]))

model = cv2.dnn_DetectionModel(ssd_graph, ssd_text)
model.setInputParams(1, (300, 300), (104, 177, 123))
record("faces", model.detect(picture(200, 150), 0.05))

text = cv2.dnn_TextDetectionModel_EAST(east)
text.setConfidenceThreshold(0.1).setNMSThreshold(0.2).setInputParams(1 / 128, (96, 64), (128,) * 3)
record("text", text.detectTextRectangles(picture(192, 128))[1])
