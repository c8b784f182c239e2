"""Layers and fields that only OpenCV reads in a prototxt, and Darknet files that only it accepts."""

import struct

import cv2
import numpy as np
from recording import record

RANDOM = np.random.RandomState(0)


def noise(*shape, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def run(label, kind, fields, *feeds):
    """One layer, of all the feeds."""
    names = "abcd"[: len(feeds)]
    text = "".join(f'input: "{name}" ' for name in names)
    bottoms = "".join(f'bottom: "{name}" ' for name in names)
    text += f'layer {{ name: "y" type: "{kind}" {bottoms} top: "y" {fields} }}'
    net = cv2.dnn.readNetFromCaffe(np.frombuffer(text.encode(), np.uint8))
    if kind == "DataAugmentation":
        net.getLayer("y").blobs = [noise(1, 1), noise(1, 3, 5, 7), noise(1, 3)]
    for name, feed in zip(names, feeds, strict=True):
        net.setInput(feed, name)
    record(label, net.forward())


x, other, image = noise(2, 3, 5, 7), noise(2, 3, 5, 7), noise(2, 3, 20, 35)
places = "offset_h: 0.25 offset_w: 0.5 offset_h: 1 offset_w: 0.75"
for label, fields in {
    "places": f"min_size: 4 max_size: 9 aspect_ratio: 2 clip: false {places}",
    "sizes": "width: 3 height: 5 width: 8 height: 2 clip: true",
    "sizes and places": f"width: 3 height: 5 width: 8 height: 2 step: 4 clip: false {places}",
}.items():
    run(label, "PriorBox", f"prior_box_param {{ {fields} variance: 0.1 }}", x, image)
for across in ("true", "false"):
    run(f"unit length {across}", "Normalize", f"norm_param {{ across_spatial: {across} }}", x)
for operation in ("PROD", "SUM", "MAX"):
    run(operation, "Eltwise", f"eltwise_param {{ operation: {operation} }}", x, noise(2, 3, 1, 1))
for kind in ("NEAREST", "LINEAR"):
    run(f"{kind} to a size", "Resample", f"resample_param {{ type: {kind} width: 11 height: 8 }}", x)
    run(f"{kind} to a bottom", "Resample", f"resample_param {{ type: {kind} }}", x, image)
run("by a factor", "Resample", "resample_param { type: NEAREST factor: 2 }", x)
run("warp", "FlowWarp", "", x, noise(2, 2, 5, 7, low=-3, high=3))
for fields in (
    "pad: 2 kernel_size: 1 max_displacement: 2",
    "pad: 4 kernel_size: 3 max_displacement: 3 stride_1: 2 stride_2: 2",
):
    run(fields, "Correlation", f"correlation_param {{ {fields} }}", x, other)
# OpenCV 4.14 misplaces the second image of a batch, and leaves part of its result unwritten.
for fields in ("", "have_reference: true", "top_height: 24 top_width: 40"):
    run(f"accumulate {fields}", "Accum", f"accum_param {{ {fields} }}", x[:1], image[:1], other[:1])
run("mean", "DataAugmentation", "augmentation_param { recompute_mean: 1000 mean_per_pixel: false }", x[:1])

corners = noise(12, 2, low=0, high=15)
regions = np.hstack([corners, corners + noise(12, 2, low=4, high=15)]).reshape(1, 1, -1)
for clip in ("true", "false"):
    fields = f"""num_classes: 3 share_location: false background_label_id: 0 nms_param {{ nms_threshold: 0.3 }}
        code_type: CENTER_SIZE keep_top_k: 30 variance_encoded_in_target: true normalized_bbox: false clip: {clip}"""
    feeds = noise(1, 144) / 4, noise(1, 36, low=0.1), regions, image[:1]
    run(f"pixels {clip}", "DetectionOutput", f"detection_output_param {{ {fields} }}", *feeds)
fields = "pre_nms_topn: 50 post_nms_topn: 20 nms_thresh: 0.7 min_size: 16 ratio: 1 ratio: 2 scale: 1 scale: 2"
feeds = noise(1, 8, 5, 7, low=0.1), noise(1, 16, 5, 7), np.float32([[80, 112, 1]])
run("proposals", "Proposal", f"proposal_param {{ {fields} }}", *feeds)

CFG = b"[net]\nwidth=4\nheight=4\nchannels=1\n[convolutional]\nfilters=7\nsize=1\nactivation=linear\n"
for label, cfg, values in (("odd groups", CFG + b"[route]\nlayers=-1\ngroups=3\ngroup_id=2\n", 14), ("cut", CFG, 50)):
    weights = struct.pack("<iiiq", 0, 2, 0, 0) + noise(values).tobytes()
    net = cv2.dnn.readNetFromDarknet(np.frombuffer(cfg, np.uint8), np.frombuffer(weights, np.uint8))
    net.setInput(noise(1, 1, 4, 4))
    record(label, net.forward())
