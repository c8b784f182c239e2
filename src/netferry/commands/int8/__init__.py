"""What calibration measures, and how it chooses gains and float layers from that."""
