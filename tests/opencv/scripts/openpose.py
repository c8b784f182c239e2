import cv2
from recording import arguments, describe, picture, record

net = cv2.dnn.readNetFromCaffe(*arguments)
record("layers", describe(net))
frame = picture(160, 120)
net.setInput(cv2.dnn.blobFromImage(frame, 1 / 255, (64, 48), (0, 0, 0), swapRB=False, crop=False))
maps = net.forward()
record("maps", maps)
record("points", [cv2.minMaxLoc(maps[0, part])[3] for part in range(18)])

keypoints = cv2.dnn_KeypointsModel(net)
keypoints.setInputParams(1 / 255, (64, 48))
record("estimate", keypoints.estimate(frame, 0.1))
segmentation = cv2.dnn_SegmentationModel(net)
segmentation.setInputParams(1 / 255, (64, 48))
record("segment", segmentation.segment(frame))
