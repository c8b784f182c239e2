import cv2
import numpy as np
from recording import arguments, describe, picture, record

cfg, weights, photo = arguments
frame = np.load(photo)[0].transpose(1, 2, 0)[:, :, ::-1].astype(np.uint8).copy()
height, width = frame.shape[:2]

net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
net.setPreferableTarget(cv2.dnn.DNN_TARGET_CPU)
record("layers", describe(net))
names = net.getLayerNames()
heads = [names[i - 1] for i in net.getUnconnectedOutLayers()]
net.setInput(cv2.dnn.blobFromImage(frame, 1 / 255, (160, 128), swapRB=True))
outputs = net.forward(heads)
record("outputs", outputs)

boxes, scores, labels = [], [], []
for row in np.vstack(outputs):
    label = int(np.argmax(row[5:]))
    if row[5 + label] > 0.3:
        x, y, w, h = row[:4] * [width, height, width, height]
        boxes.append([int(x - w / 2), int(y - h / 2), int(w), int(h)])
        scores.append(float(row[5 + label]))
        labels.append(label)
record("found", [(labels[i], scores[i], np.array(boxes[i])) for i in cv2.dnn.NMSBoxes(boxes, scores, 0.3, 0.4)])

net.setInput(cv2.dnn.blobFromImages([frame, picture(90, 70)], 1 / 255, (64, 96), swapRB=True))
record("batch", net.forward(heads))

model = cv2.dnn_DetectionModel(weights, cfg)
model.setInputParams(scale=1 / 255, size=(160, 128), swapRB=True)
record("detect", model.detect(frame, 0.3, 0.4))
