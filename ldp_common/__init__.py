"""What the device, the aggregator and the simulator all use. Nothing here knows of privacy."""
