"""Running a model on images, and reading its outputs as answers."""
