"""DPGVAE and DPGGAN (Yang et al., IJCAI 2021): a graph autoencoder trained by DP-SGD on edges.

A graph convolution over spectral features encodes each node as a Gaussian. A dense decoder turns
a draw into a unit vector, and a pair's logit rises with the cosine of its two vectors. DPGGAN adds
a graph convolution that tells true neighbourhoods from generated ones.

The paper's networks sum features over true neighbours, so the release reads the graph unprotected.
Here each such sum is a Gaussian release, made once and reused (as in GAP, Sajadmanesh et al. 2023).
The degrees get a tenth of epsilon. The sums and the gradients share the rest, and all of delta.
"""

import math

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import expit
from torch.nn import functional

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints, round_randomly
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import adjacency, degrees_of, edge_keys, simple_edges
from ldp_server.protocols.estimates import possible_degrees
from simulator.central import DELTA
from simulator.central.noise import add_gaussian_noise, add_noise, noise_multiplier
from simulator.central.parts.networks import normal, one_thread

WIDTH, HIDDEN = 8, 32
HOPS, STEPS, RATE = 5, 20, 0.02
SUMS_SHARE = 0.8  # of the Gaussian releases' Renyi loss
SHARPNESS, OFFSET = 6.0, 3.0  # a pair's logit is SHARPNESS * cosine - OFFSET
CLIP = 5.0
PRIOR_DEVIATION = 0.75
ADVERSARY_WEIGHT = 0.1
CANDIDATES = 128  # the random partners that stand for all pairs in a step
_FEWEST_TRIES = 1 << 12


def synthesise(
    setting: Setting, edges: Ints, stream: RandomStream, adversarial: bool = True
) -> Release:
    nodes, tenth, rng = setting.nodes, setting.epsilon // 10, setting.rng
    noisy = add_noise(degrees_of(edges, nodes), tenth, stream.substream(0), sensitivity=2)
    degrees = possible_degrees(noisy.astype(float))
    pool = np.repeat(np.arange(nodes), round_randomly(2 * degrees + 1, rng))
    # Renyi losses add, and a release's loss is the inverse square of its multiplier.
    whole = noise_multiplier(setting.epsilon - tenth, DELTA, 1)
    for_sums = whole * math.sqrt(HOPS / SUMS_SHARE)
    for_steps = whole * math.sqrt(STEPS / (1 - SUMS_SHARE))

    with one_thread():
        features, sums = _spectral_features(edges, nodes, for_sums, stream.substream(1), rng)
        model = _Autoencoder(features, sums, degrees, rng)
        adversary = Discriminator(features, sums, degrees, for_sums, rng) if adversarial else None
        for step in range(STEPS):
            vectors, divergence = model.sample()
            pull = edge_gradient(vectors.detach().numpy(), edges)
            pull = add_gaussian_noise(pull, CLIP, for_steps, stream.substream(2 + step))
            candidates = torch.from_numpy(rng.choice(pool, CANDIDATES))
            logits = SHARPNESS * vectors @ vectors[candidates].T - OFFSET
            # Non-edges weigh as much in all as the edges do.
            loss = model.degrees @ functional.softplus(logits).mean(1) / 2 + divergence
            if adversary:
                loss += ADVERSARY_WEIGHT * adversary.train_against(logits, candidates)
            _descend(model.optimiser, loss - (vectors * torch.from_numpy(pull)).sum())
        table = model.decode(model.encode()[0]).detach().numpy()
    synthetic = _draw_edges(table, pool, round(degrees.sum() / 2), rng)
    return Release(Guarantee(setting.loss, DELTA), synthetic, degrees=degrees)


def synthesise_without_discriminator(
    setting: Setting, edges: Ints, stream: RandomStream
) -> Release:
    return synthesise(setting, edges, stream, adversarial=False)


def _spectral_features(
    edges: Ints, nodes: int, multiplier: float, stream: RandomStream, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Unit features from a noisy power iteration, and each node's noisy sum of its neighbours'.

    An edge adds a unit vector to each of two sums, so the sensitivity is sqrt(2).
    """
    matrix = adjacency(edges, nodes)
    sums: Floats = rng.standard_normal((nodes, WIDTH))
    for hop in range(HOPS):
        # Centring removes the leading eigenvector, which holds only the degrees.
        features = _unit(np.linalg.svd(sums - sums.mean(0), full_matrices=False).U)
        features = np.pad(features, [(0, 0), (0, WIDTH - features.shape[1])])
        sums = add_gaussian_noise(matrix @ features, 2**0.5, multiplier, stream.substream(hop))
    return torch.from_numpy(features).float(), torch.from_numpy(sums).float()


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def edge_gradient(vectors: Floats, edges: Ints) -> Floats:
    """The gradient of the edges' log-likelihood at the decoder's unit `vectors`.

    An edge's part depends on that edge and the vectors alone, and is clipped to `CLIP`, which is
    the sensitivity. Passing the noisy sum back through the layers is post-processing.
    """
    vectors = _unit(vectors.astype(float))
    cosines = np.einsum("ij,ij->i", *vectors[edges.T])
    pulls = np.minimum(SHARPNESS * expit(OFFSET - SHARPNESS * cosines), CLIP / math.sqrt(2))
    upper = sp.coo_array((pulls, edges.T), (len(vectors), len(vectors)))
    return upper @ vectors + upper.T @ vectors


def _layers(rng: np.random.Generator, *shapes: tuple[int, int]) -> list[torch.Tensor]:
    return [normal(rng, shape[0] ** -0.5, *shape).requires_grad_() for shape in shapes]


def _convolve(
    layers: list[torch.Tensor], features: torch.Tensor, sums: torch.Tensor
) -> torch.Tensor:
    """A graph convolution of a node's own features and its neighbours', then a dense layer."""
    return (torch.hstack([features, functional.normalize(sums)]) @ layers[0]).relu() @ layers[1]


def _descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


class _Autoencoder:
    def __init__(
        self, features: torch.Tensor, sums: torch.Tensor, degrees: Floats, rng: np.random.Generator
    ) -> None:
        self._features, self._sums, self._rng = features, sums, rng
        self.degrees = torch.from_numpy(degrees).float()
        self._encoder = _layers(rng, (2 * WIDTH, HIDDEN), (HIDDEN, 2 * WIDTH))
        self._decoder = _layers(rng, (WIDTH, HIDDEN), (HIDDEN, WIDTH))
        self.optimiser = torch.optim.Adam(self._encoder + self._decoder, RATE)

    def encode(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each node's mean, of unit length, and its log deviations."""
        means, spreads = _convolve(self._encoder, self._features, self._sums).split(WIDTH, 1)
        return functional.normalize(means), spreads.clamp(max=3) - 3

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        return functional.normalize((latent @ self._decoder[0]).relu() @ self._decoder[1])

    def sample(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The vectors of one draw, and the divergence from the prior, less a constant."""
        means, spreads = self.encode()
        divergence = ((2 * spreads).exp() / (2 * PRIOR_DEVIATION**2) - spreads).mean(1).sum()
        return self.decode(means + spreads.exp() * normal(self._rng, 1, *means.shape)), divergence


class Discriminator:
    """Tells a node's noisy sum over its true neighbours from one over generated neighbours."""

    def __init__(
        self,
        features: torch.Tensor,
        sums: torch.Tensor,
        degrees: Floats,
        multiplier: float,
        rng: np.random.Generator,
    ) -> None:
        self._features, self._sums, self._rng = features, sums, rng.spawn(1)[0]
        self._degrees, self._deviation = torch.from_numpy(degrees).float(), 2**0.5 * multiplier
        self._layers = _layers(self._rng, (2 * WIDTH, HIDDEN), (HIDDEN, 1))
        self._optimiser = torch.optim.Adam(self._layers, RATE)

    def train_against(self, logits: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
        """Take a step, and return the generator's loss for these logits toward `candidates`."""
        generated = self._degrees[:, None] * (logits.softmax(1) @ self._features[candidates])
        # Without the same noise, the true sums would be known by their noise alone.
        generated = generated + normal(self._rng, self._deviation, *generated.shape)
        _descend(self._optimiser, self._loss(self._sums, 1) + self._loss(generated.detach(), -1))
        return self._loss(generated, 1)

    def _loss(self, sums: torch.Tensor, truth: int) -> torch.Tensor:
        verdicts = _convolve(self._layers, self._features, sums)[:, 0]
        return self._degrees @ functional.softplus(-truth * verdicts)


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
