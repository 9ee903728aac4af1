"""Bayesian inference from noisy reports: degrees, communities and the pairs behind them."""
