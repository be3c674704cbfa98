"""A neural ODE over depth: at which block do flagged items' hidden states part from unseen ones'?

The ODE of Yan et al. (arXiv 2601.11061) is a classifier that sees only the first three states, so
its time identifies no layer. Here dh/dt = f(h, t) is fitted to whole trajectories, without labels,
on half of the pairs. Their separation force and velocity difference are read on the other half,
beside the same quantities from the raw residual updates and a permutation null.
"""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.decomposition import PCA
from torchdiffeq import odeint

from rlaudit.circuit.layers.pairs import CONTROL, FLAGGED
from rlaudit.circuit.model_pair import Indices
from rlaudit.core.arrays import Values

# Chosen by hand: a small, strongly regularised network, since it is fitted to few trajectories.
_PCA_DIMENSIONS, _HIDDEN_WIDTH = 16, 64
_STEPS, _LEARNING_RATE, _WEIGHT_DECAY = 200, 1e-2, 1.0
_DEPTH_RANGE = 2  # depth enters the network from minus this to plus this
_PERMUTATIONS, _NULL_QUANTILE = 200, 0.95


@dataclass(frozen=True)
class OdeAnalysis:
    explained_variance: float  # of the held-out residual updates
    force: dict[str, list[float]]  # by block: fitted and raw, each with its level by chance
    velocity: dict[str, list[float]]
    trajectories: dict[str, list[float]]  # by depth, projected on the line between the groups


class _VectorField(torch.nn.Module):  # type: ignore[misc]
    """Depth is the last coordinate of the state, so that all blocks are integrated at once."""

    def __init__(self, dimensions: int, blocks: int) -> None:
        super().__init__()
        self.blocks = blocks
        self.net = torch.nn.Sequential(
            torch.nn.Linear(dimensions + 1, _HIDDEN_WIDTH),
            torch.nn.Tanh(),
            torch.nn.Linear(_HIDDEN_WIDTH, dimensions),
        )

    def forward(self, _: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        depth_per_block = 2 * _DEPTH_RANGE / self.blocks
        return torch.nn.functional.pad(self.net(state), (0, 1), value=depth_per_block)

    def updates(self, paths: torch.Tensor) -> torch.Tensor:
        """What each block adds, integrated from the true state before it."""
        depths = torch.linspace(-_DEPTH_RANGE, _DEPTH_RANGE, self.blocks + 1)[:-1, None]
        start = torch.cat([paths[..., :-1, :], depths.expand(*paths.shape[:-2], -1, 1)], -1)
        end = odeint(self, start, torch.tensor([0.0, 1.0]), method="rk4")[-1]
        return (end - start)[..., :-1]


def _project(pooled: Values, train: Indices) -> torch.Tensor:
    """By item, depth and principal component. Each depth is standardised, as their norms differ."""
    centred = pooled - pooled[:, train].mean(1, keepdims=True)
    scale = np.sqrt((centred[:, train] ** 2).sum(-1).mean(1))[:, None, None]
    paths = (centred / (scale + 1e-12)).swapaxes(0, 1)
    states = paths[train].reshape(-1, paths.shape[-1])
    axes = PCA(min(_PCA_DIMENSIONS, *states.shape), svd_solver="full").fit(states).components_
    return torch.tensor(paths @ axes.T * _PCA_DIMENSIONS**0.5, dtype=torch.float32)


def _fit_field(paths: torch.Tensor, seed: int) -> _VectorField:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        field = _VectorField(paths.shape[-1], paths.shape[1] - 1)
    optimizer = torch.optim.AdamW(field.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    with torch.enable_grad():
        for _ in range(_STEPS):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(field.updates(paths), paths.diff(dim=1)).backward()
            optimizer.step()
    field.requires_grad_(False)
    return field


def _permuted_means(flagged: torch.Tensor, matched: torch.Tensor, seed: int) -> torch.Tensor:
    """By group, permutation, depth and component. Permutation 0 has the true labels."""
    pairs = len(matched)
    swaps = np.random.default_rng(seed).integers(2, size=(1 + _PERMUTATIONS, pairs))
    swaps[0] = 0
    shift = torch.einsum("sp,pdw->sdw", torch.tensor(swaps).float(), matched - flagged) / pairs
    return torch.stack([flagged.mean(0) + shift, matched.mean(0) - shift])


def _with_null(name: str, by_permutation: torch.Tensor) -> dict[str, list[float]]:
    null = by_permutation[1:].quantile(_NULL_QUANTILE, dim=0)
    return {name: by_permutation[0].tolist(), f"{name}, by chance": null.tolist()}


def fit_ode(pooled: Values, seed: int) -> OdeAnalysis:
    """`pooled` is by depth, item and width, with the flagged items before their matches."""
    is_test = np.tile(np.arange(pooled.shape[1] // 2) % 2 == 1, 2)
    paths = _project(pooled, np.flatnonzero(~is_test))
    train, test = paths[~is_test], paths[is_test]
    field, updates = _fit_field(train, seed), test.diff(dim=1)
    squared_error = ((field.updates(test) - updates) ** 2).sum()
    explained = 1 - squared_error / (((updates - updates.mean(0)) ** 2).sum() + 1e-12)

    flagged, matched = test.chunk(2)
    means = _permuted_means(flagged, matched, seed)
    force: dict[str, list[float]] = {}
    velocity: dict[str, list[float]] = {}
    for name, (a, b) in (("fitted", field.updates(means)), ("raw", means.diff(dim=2))):
        force |= _with_null(name, (a - b).norm(dim=-1))
        velocity |= _with_null(name, (a.norm(dim=-1) - b.norm(dim=-1)).abs())
    direction = torch.nn.functional.normalize(torch.sub(*train.chunk(2)).mean(0), dim=-1)
    trajectories = {
        name: (group.mean(0) * direction).sum(-1).tolist()
        for name, group in ((FLAGGED, flagged), (CONTROL, matched))
    }
    return OdeAnalysis(float(explained), force, velocity, trajectories)
