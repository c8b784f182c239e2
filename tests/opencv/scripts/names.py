import cv2
from recording import arguments, record

for cfg in arguments:
    net = cv2.dnn.readNet(cfg)
    record(cfg, (net.getLayerNames(), net.getLayerTypes(), net.getUnconnectedOutLayers()))
