"""The aggregator as a running service: studies with a clock, and the transports that reach them."""
