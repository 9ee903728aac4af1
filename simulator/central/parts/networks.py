"""What the neural methods need of PyTorch for a seed to give one graph on any machine."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def normal(rng: np.random.Generator, deviation: float, *shape: int) -> torch.Tensor:
    return torch.from_numpy(deviation * rng.standard_normal(shape, np.float32))


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
