"""The random graph models that only central methods use."""
