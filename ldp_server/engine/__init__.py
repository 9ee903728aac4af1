"""Rounds, answers, the protocol contract and releases. No I/O and no clock."""
