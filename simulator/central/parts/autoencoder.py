"""The model of `dpgvae` and `dpggan` (Yang et al., IJCAI 2021), trained by DP-SGD on edges.

A tenth of epsilon goes to the degrees (sensitivity 2), and the rest, with all of delta, to the
gradients. The paper's encoder reads true neighbour lists and eigenvectors, so one edge sways
every example, and generation reads them again. Here each node's posterior is a parameter, and
nothing after `noisy_pull` sees an edge.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from torch.nn import functional

from ldp_client.arrays import Floats, Ints
from ldp_client.epsilon import UNIT
from ldp_client.noise import Coins
from ldp_server.estimates import possible_degrees
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.protocols.contract import Setting
from ldp_server.release import Guarantee, Release
from simulator.central.noise import add_noise
from simulator.central.parts.gradients import OFFSET, SHARPNESS, noise_multiplier, noisy_pull

WIDTH, HIDDEN = 8, 32
STEPS = 20
NODE_RATE, LAYER_RATE = 0.3, 0.005
PRIOR_DEVIATION = 0.75
MOST_RANDOM_PAIRS = 1 << 16
_CELLS_AT_ONCE = 1 << 21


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
        for parameter in self.means, *layers:
            parameter.requires_grad_()
        groups = [{"params": [self.means], "lr": NODE_RATE}, {"params": layers, "lr": LAYER_RATE}]
        self._optimiser = torch.optim.Adam(groups)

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
        self._optimiser.zero_grad()
        (loss + divergence).backward()
        self._optimiser.step()

    def _normal(self, deviation: float, *shape: int) -> torch.Tensor:
        return torch.from_numpy(deviation * self._rng.standard_normal(shape, np.float32))


def _through(layers: list[torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return functional.normalize(inputs + (inputs @ layers[0]).relu() @ layers[1])


def learn_and_generate(
    setting: Setting, edges: Ints, coins: Coins, delta: float, adversary_weight: float
) -> Release:
    nodes, tenth, rng = setting.nodes, setting.epsilon // 10, setting.rng
    noisy = add_noise(degrees_of(edges, nodes), tenth, coins.stream(0), sensitivity=2)
    degrees = possible_degrees(noisy.astype(float))
    count, weights = round(degrees.sum() / 2), (degrees + 0.5) / (degrees + 0.5).sum()
    multiplier = noise_multiplier((setting.epsilon - tenth) / UNIT, delta, STEPS)

    threads, model = torch.get_num_threads(), _Model(nodes, rng)
    torch.set_num_threads(1)  # more only wait on each other, and the sums would vary
    try:
        for step in range(1, STEPS + 1):
            table = model.table(adversary_weight > 0)
            pull = noisy_pull(table.detach().numpy(), edges, multiplier, coins.stream(step))
            pairs = rng.choice(nodes, (2, min(2 * count + 1, MOST_RANDOM_PAIRS)), p=weights)
            loss = count * _loss_on_random_pairs(table, torch.from_numpy(pairs), adversary_weight)
            model.descend(loss - (table * torch.from_numpy(pull)).sum())
        vectors = _through(model.decoder, model.means).detach().numpy()
    finally:
        torch.set_num_threads(threads)
    synthetic = _draw_edges(vectors, weights, count, rng)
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


def _draw_edges(vectors: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` pairs without replacement, by the decoder's odds times both ends' weights."""
    nodes, single = len(vectors), weights.astype(np.float32)
    numbers, waits, latest = np.empty(0, np.int64), np.empty(0), np.inf
    # Each pair waits for an exponential time at its own rate, and the soonest are kept.
    for rows in np.array_split(np.arange(nodes), math.ceil(nodes**2 / _CELLS_AT_ONCE)):
        rest = slice(rows[0], None)
        rates = np.exp(SHARPNESS * vectors[rows] @ vectors[rest].T) * single[rest]
        times = rng.standard_exponential(rates.shape) / (rates * single[rows, None])
        down, across = np.divmod(np.flatnonzero(times < latest), times.shape[1])
        down, across = down[down < across], across[down < across]
        numbers = np.append(numbers, rows[down] * nodes + rows[0] + across)
        waits = np.append(waits, times[down, across])
        if len(waits) > 2 * count:
            soonest = np.argpartition(waits, count)
            latest = waits[soonest[count]]
            numbers, waits = numbers[soonest[:count]], waits[soonest[:count]]
    return simple_edges(*np.divmod(numbers[np.argsort(waits)[:count]], nodes))
