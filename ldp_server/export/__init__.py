"""A release as files, for the simulator and `ldp-server export` alike."""
