"""GOTURN, with a small network in its place that moves the box by what it sees."""

import cv2
import numpy as np
from recording import picture, record

TEXT = b"""
input: "data1" input_shape { dim: 1 dim: 3 dim: 227 dim: 227 }
input: "data2" input_shape { dim: 1 dim: 3 dim: 227 dim: 227 }
layer { name: "both" type: "Concat" bottom: "data1" bottom: "data2" top: "both" }
layer { name: "scale" type: "Convolution" bottom: "both" top: "scale"
  convolution_param { num_output: 4 kernel_size: 227 } }
"""
net = cv2.dnn.readNetFromCaffe(np.frombuffer(TEXT, np.uint8))
matrix = np.random.RandomState(0).normal(0, 3e-4, (4, 6, 227, 227))
net.getLayer(net.getLayerId("scale")).blobs = [np.float32(matrix), np.float32([[57, 57, 170, 170]])]
tracker = cv2.TrackerGOTURN_create(net)
tracker.init(picture(160, 120), (90, 30, 45, 71))
record("boxes", [tracker.update(picture(160, 120, seed)) for seed in range(1, 6)])
record("files", cv2.TrackerGOTURN_Params().modelTxt)
