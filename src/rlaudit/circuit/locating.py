"""Trace the suspects through the layers, and name the blocks that hold them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rlaudit.circuit.anchor import Basis, advantage, find_anchor, relay_stability, stable
from rlaudit.circuit.cohort import Cohort
from rlaudit.circuit.curves import Curves, layer_curves, means, points
from rlaudit.circuit.dynamics import fit_dynamics
from rlaudit.circuit.passes import ModelPair
from rlaudit.circuit.patching import path_sweep
from rlaudit.circuit.probes import probe_layers
from rlaudit.circuit.sweeps import WIDEST_WINDOW, sweep_layers
from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate


@dataclass(frozen=True)
class Location:
    anchor: list[int]
    adapter: list[int]
    basis: Basis
    anchor_stability: list[float]  # by block: the share of resamples that name it
    adapter_stability: list[float]
    steered_blocks: list[int]  # the anchor, or else the strongest blocks
    probe_best_block: Estimate | None
    probe_text_alone: Estimate | None
    ode_fit: float
    curves: Curves


def locate(
    rig: ModelPair, cohort: Cohort, text_features: Values, sweep: str, seed: int
) -> Location:
    layers = rig.measure(
        "Sweeping the layers", cohort.traced, partial(sweep_layers, rig, sweep), sweep
    )
    tuned, base = (layers.pop(f"pooled_{name}").swapaxes(1, 2) for name in ("tuned", "base"))
    curves, found = layer_curves(layers, WIDEST_WINDOW[sweep], seed), find_anchor(layers, seed)
    anchor = stable(found.stability) if cohort.has_memories else []
    senders, from_weights = anchor or found.candidates, found.basis == "weights"
    curves["anchor"] = {found.basis: means(found.effects)}

    paths = rig.measure(
        "Patching paths",
        cohort.traced,
        lambda batch: path_sweep(
            rig.tuned.model, rig.base.model if from_weights else None, senders, batch
        ),
        senders,
        from_weights,
    )
    whole, relayed = (advantage(layers["tuned"] - paths[name]) for name in ("every_path", "paths"))
    curves["paths"] = {"mlp": means(relayed, max(senders) + 1)}
    relays = np.r_[np.zeros(max(senders) + 1), relay_stability(whole, relayed, seed)]

    probes = probe_layers(tuned[1:], base[1:], text_features[cohort.traced], seed)
    curves["probes"] = {name: points(line) for name, line in probes.by_block.items()}
    dynamics = fit_dynamics(tuned, seed)
    for name, lines, start in (
        ("ode_force", dynamics.force, 0),
        ("ode_velocity", dynamics.velocity, 0),
        ("trajectories", dynamics.trajectories, -1),  # the embedding comes before block 0
    ):
        curves[name] = {
            title: points((Estimate(value, None, None) for value in line), start)
            for title, line in lines.items()
        }
    return Location(
        anchor=anchor,
        adapter=stable(relays) if anchor else [],
        basis=found.basis,
        anchor_stability=found.stability.tolist(),
        adapter_stability=relays.tolist(),
        steered_blocks=senders,
        probe_best_block=probes.best_block,
        probe_text_alone=probes.text_alone,
        ode_fit=dynamics.fit,
        curves=curves,
    )
