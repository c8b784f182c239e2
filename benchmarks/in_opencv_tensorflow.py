"""Times a TensorFlow graph in the Python that has OpenCV 4, through `Child`."""

import time

import cv2

cv2.setNumThreads(1)
loaded = {}


def load(paths, blob):
    loaded.update(net=cv2.dnn.readNetFromTensorflow(*paths), blob=blob)


def timed():
    start = time.process_time()
    loaded["net"].setInput(loaded["blob"])
    loaded["net"].forward()
    return time.process_time() - start
