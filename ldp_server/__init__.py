"""The aggregator: everything that sees only noisy reports."""
