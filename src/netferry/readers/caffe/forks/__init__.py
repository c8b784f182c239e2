"""The layers that forks of Caffe have added, and the other meanings that they give to stock layers."""
