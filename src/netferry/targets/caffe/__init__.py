"""The Caffe target."""
