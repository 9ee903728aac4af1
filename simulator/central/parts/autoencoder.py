"""The model of `dpgvae` and `dpggan` (Yang et al., IJCAI 2021), trained by DP-SGD on edges.

A tenth of epsilon goes to the degrees (sensitivity 2), and the rest, with all of delta, to the
gradients. The paper's encoder reads true neighbour lists and eigenvectors, so one edge sways
every example, and generation reads them again. Here each node's posterior is a parameter, and
nothing after `noisy_pull` sees an edge.
"""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import round_randomly
from ldp_server.graphs.edges import degrees_of, edge_keys, simple_edges
from ldp_server.protocols.estimates import possible_degrees
from simulator.central.noise import add_noise
from simulator.central.parts.gradients import OFFSET, SHARPNESS, noise_multiplier, noisy_pull

WIDTH, HIDDEN = 8, 32
STEPS = 20
NODE_RATE, LAYER_RATE = 0.3, 0.005
PRIOR_DEVIATION = 0.75
MOST_RANDOM_PAIRS = 1 << 16
_FEWEST_TRIES = 1 << 12


class _Adam:
    """PyTorch's own optimisers load its compiler, which takes as long as training a small graph."""

    def __init__(self, parameter: torch.Tensor, rate: float) -> None:
        self._parameter, self._rate, self._steps = parameter.requires_grad_(), rate, 0
        self._mean, self._square = torch.zeros(2, *parameter.shape)

    def step(self) -> None:
        gradient, self._parameter.grad = self._parameter.grad, None
        if gradient is not None:
            self._steps += 1
            mean = self._mean.lerp_(gradient, 0.1) / (1 - 0.9**self._steps)
            square = self._square.lerp_(gradient**2, 0.001) / (1 - 0.999**self._steps)
            self._parameter.data -= self._rate * mean / (square.sqrt() + 1e-8)


class _Model:
    """A Gaussian posterior for each node, a decoder and, for the GAN, a discriminator."""

    def __init__(self, nodes: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self.means, self.log_deviations = self._normal(0.3, nodes, WIDTH), torch.full([WIDTH], -2.0)
        self.decoder, self.discriminator = (
            [self._normal(WIDTH**-0.5, WIDTH, HIDDEN), self._normal(0.03, HIDDEN, WIDTH)]
            for _ in range(2)
        )
        layers = [self.log_deviations, *self.decoder, *self.discriminator]
        self._optimisers = [
            _Adam(self.means, NODE_RATE),
            *(_Adam(each, LAYER_RATE) for each in layers),
        ]

    def table(self, adversarial: bool) -> torch.Tensor:
        """The decoder's vector for a draw from each posterior, then the discriminator's."""
        latent = self.means + self.log_deviations.exp() * self._normal(1, *self.means.shape)
        heads = [_through(self.decoder, latent)]
        if adversarial:
            heads.append(_through(self.discriminator, heads[0].detach()))
        return torch.stack(heads, 1)

    def descend(self, loss: torch.Tensor) -> None:
        """One step on this loss plus the posteriors' divergence from the prior."""
        spread = self.means.square() + (2 * self.log_deviations).exp()
        divergence = (spread / (2 * PRIOR_DEVIATION**2) - self.log_deviations).sum()
        (loss + divergence).backward()
        for optimiser in self._optimisers:
            optimiser.step()

    def _normal(self, deviation: float, *shape: int) -> torch.Tensor:
        return torch.from_numpy(deviation * self._rng.standard_normal(shape, np.float32))


def _through(layers: list[torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return functional.normalize(inputs + (inputs @ layers[0]).relu() @ layers[1])


def learn_and_generate(
    setting: Setting, edges: Ints, stream: RandomStream, delta: float, adversary_weight: float
) -> Release:
    nodes, tenth, rng = setting.nodes, setting.epsilon // 10, setting.rng
    noisy = add_noise(degrees_of(edges, nodes), tenth, stream.substream(0), sensitivity=2)
    degrees = possible_degrees(noisy.astype(float))
    count = round(degrees.sum() / 2)
    pool = np.repeat(np.arange(nodes), round_randomly(2 * degrees + 1, rng))
    multiplier = noise_multiplier((setting.epsilon - tenth) / UNIT, delta, STEPS)

    threads, model = torch.get_num_threads(), _Model(nodes, rng)
    torch.set_num_threads(1)  # more only wait on each other, and the sums would vary
    try:
        for step in range(1, STEPS + 1):
            table = model.table(adversary_weight > 0)
            pull = noisy_pull(table.detach().numpy(), edges, multiplier, stream.substream(step))
            pairs = rng.choice(pool, (2, min(2 * count + 1, MOST_RANDOM_PAIRS)))
            loss = count * _loss_on_random_pairs(table, torch.from_numpy(pairs), adversary_weight)
            model.descend(loss - (table * torch.from_numpy(pull)).sum())
        vectors = _through(model.decoder, model.means).detach().numpy()
    finally:
        torch.set_num_threads(threads)
    synthetic = _draw_edges(vectors, pool, count, rng)
    return Release(Guarantee(setting.loss, delta), synthetic, degrees=degrees)


def _loss_on_random_pairs(
    table: torch.Tensor, pairs: torch.Tensor, adversary_weight: float
) -> torch.Tensor:
    """The terms that read no edge. The decoder learns to tell edges from these pairs.

    Weighted by the decoder's odds they stand for generated edges, which the discriminator learns
    to tell from true ones, and which the decoder moves toward those that fool it.
    """
    first, second = (table.index_select(0, ends) for ends in pairs)
    logits = SHARPNESS * (first * second).sum(-1) - OFFSET
    loss = functional.softplus(logits[:, 0]).mean()
    if adversary_weight:
        generated, verdicts = logits[:, 0].softmax(0), logits[:, 1]
        loss = loss + generated.detach() @ functional.softplus(verdicts)
        loss = loss + adversary_weight * generated @ functional.softplus(-verdicts.detach())
    return loss


def _draw_edges(vectors: Floats, pool: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` pairs without replacement, by the decoder's odds times both ends' shares of `pool`.

    Pairs from the pool are accepted in proportion to their odds, at least one in 400 on average.
    Far fewer are new only in a graph so dense that the likely ones have run out. The odds of the
    rest are then raised.
    """
    keys, leniency, tries = np.empty(0, np.int64), 0, max(count, _FEWEST_TRIES)
    while len(keys) < count:
        first, second = rng.choice(pool, (2, tries))
        cosines = np.einsum("ij,ij->i", vectors.take(first, 0), vectors.take(second, 0))
        accepted = rng.standard_exponential(tries) + leniency > SHARPNESS * (1 - cosines)
        drawn = edge_keys(simple_edges(first[accepted], second[accepted]))
        new = np.setdiff1d(drawn, keys, assume_unique=True)
        keys = np.append(keys, rng.permutation(new)[: count - len(keys)])
        leniency += 1000 * len(new) < tries
    return simple_edges(keys >> 32, keys & 0xFFFFFFFF)
