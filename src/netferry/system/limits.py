"""Bounds on what a model file may claim, well above any real model. `docs/limits.md` states them."""

TEXT_BYTES = 16 * 2**20
NESTING_DEPTH = 64
LAYERS = 50_000
GRAPH_NODES = 200_000  # In a TensorFlow file, most of which may be passed over.
PROTOTXT_MARKS = 1_500_000  # Colons, commas, quotes and opening braces: about twenty a layer.
TENSOR_ELEMENTS = 2**31
RANK = 32
CHANNELS = 2**20  # And any other count in a Darknet cfg.
