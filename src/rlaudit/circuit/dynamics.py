"""A neural ODE with depth as time: where do the suspects' paths leave their peers'?"""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.decomposition import PCA
from torchdiffeq import odeint

from rlaudit.circuit.cohort import Items
from rlaudit.core.arrays import Values

_DIMENSIONS, _WIDTH = 16, 64
_STEPS, _RATE, _DECAY = 200, 1e-2, 1.0
_PERMUTATIONS = 200


@dataclass(frozen=True)
class Dynamics:
    fit: float  # the share of the held-out updates' variance that the field explains
    force: dict[str, list[float]]  # by block: fitted and raw, each with its level by chance
    velocity: dict[str, list[float]]
    trajectories: dict[str, list[float]]  # along the line between the groups, by depth


class _Field(torch.nn.Module):  # type: ignore[misc]
    """dh/dt = f(h, t). Depth rides along as the last coordinate, so all blocks step at once."""

    def __init__(self, size: int, blocks: int) -> None:
        super().__init__()
        linear, self.blocks = torch.nn.Linear, blocks
        self.net = torch.nn.Sequential(
            linear(size + 1, _WIDTH), torch.nn.Tanh(), linear(_WIDTH, size)
        )

    def forward(self, _: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(self.net(state), (0, 1), value=4 / self.blocks)

    def updates(self, paths: torch.Tensor) -> torch.Tensor:
        """What each block adds, integrated from the true state before it."""
        depth = torch.linspace(-2, 2, self.blocks + 1)[:-1, None].expand(*paths.shape[:-2], -1, 1)
        start = torch.cat([paths[..., :-1, :], depth], -1)
        return (odeint(self, start, torch.tensor([0.0, 1.0]), method="rk4")[-1] - start)[..., :-1]


def _reduced(pooled: Values, train: Items) -> torch.Tensor:
    """By item, depth and dimension. Each depth is centred and scaled, as their sizes differ."""
    centred = pooled - pooled[:, train].mean(1, keepdims=True)
    spread = np.sqrt((centred[:, train] ** 2).sum(-1).mean(1))[:, None, None]
    paths = (centred / (spread + 1e-12)).swapaxes(0, 1)
    known = paths[train].reshape(-1, paths.shape[-1])
    axes = PCA(min(_DIMENSIONS, *known.shape), svd_solver="full").fit(known).components_
    return torch.tensor(paths @ axes.T * _DIMENSIONS**0.5, dtype=torch.float32)


def _fitted(paths: torch.Tensor, seed: int) -> _Field:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        field = _Field(paths.shape[-1], paths.shape[1] - 1)
    adam = torch.optim.AdamW(field.parameters(), _RATE, weight_decay=_DECAY)
    with torch.enable_grad():
        for _ in range(_STEPS):
            adam.zero_grad()
            torch.nn.functional.mse_loss(field.updates(paths), paths.diff(dim=1)).backward()
            adam.step()
    field.requires_grad_(False)
    return field


def fit_dynamics(pooled: Values, seed: int) -> Dynamics:
    """`pooled` is by depth, item and width. The fit has no labels, and half of the pairs."""
    held = np.tile(np.arange(pooled.shape[1] // 2) % 2 == 1, 2)
    paths = _reduced(pooled, np.flatnonzero(~held))
    field, test = _fitted(paths[~held], seed), paths[held]
    raw = test.diff(dim=1)
    fit = 1 - ((field.updates(test) - raw) ** 2).sum() / (((raw - raw.mean(0)) ** 2).sum() + 1e-12)

    suspects, peers = test.chunk(2)
    swaps = np.random.default_rng(seed).integers(2, size=(1 + _PERMUTATIONS, len(peers)))
    swaps[0] = 0  # the true labels
    moved = torch.einsum("sp,pdw->sdw", torch.tensor(swaps).float(), peers - suspects) / len(peers)
    means = torch.stack([suspects.mean(0) + moved, peers.mean(0) - moved])
    force: dict[str, list[float]] = {}
    velocity: dict[str, list[float]] = {}
    for name, (a, b) in (("fitted", field.updates(means)), ("raw", means.diff(dim=2))):
        for found, values in (
            (force, (a - b).norm(dim=-1)),
            (velocity, (a.norm(dim=-1) - b.norm(dim=-1)).abs()),
        ):
            found[name] = values[0].tolist()
            found[f"{name}, by chance"] = values[1:].quantile(0.95, dim=0).tolist()
    line = torch.nn.functional.normalize(torch.sub(*paths[~held].chunk(2)).mean(0), dim=-1)
    along = {"suspects": suspects, "control": peers}
    trajectories = {name: (part.mean(0) * line).sum(-1).tolist() for name, part in along.items()}
    return Dynamics(float(fit), force, velocity, trajectories)
