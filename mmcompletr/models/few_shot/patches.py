"""What the drawn boxes look like, and which class a box has."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...labeling.linear import fit_softmax
from ..layers.resizable import ResizableBuffers
from .ridge import linear
from .scene import Scene

_MOST_NEGATIVES = 512


class Looks(NamedTuple):
    """What :class:`Scene` says of some boxes."""

    descriptions: Tensor
    shapes: Tensor
    colours: Tensor
    places: Tensor

    @classmethod
    def of(cls, scene: Scene, corners: Tensor) -> Looks:
        views = scene.describe, scene.shapes, scene.colours, scene.places
        return cls(*(view(corners) for view in views))


# For each of those: its weight in naming a class, and a spread that would be only noise.
_WEIGHTS, _NOISE = (1, 0.25, 0.3, 0.15), (0.01, 0.1, 0.03, 0.1)


class Patches(ResizableBuffers):
    """CompleTR's query pool: positive patches are drawn boxes, and negative ones background."""

    centre: Tensor
    positives: Tensor
    negatives: Tensor
    soft_labels: Tensor
    likeness: Tensor
    class_weights: Tensor
    class_traits: Tensor

    def __init__(self) -> None:
        super().__init__(*Patches.__annotations__)

    def fit(self, drawn: Looks, soft_labels: Tensor, background: Tensor, per_class: int) -> None:
        """``background`` holds the descriptions of boxes that are probably no objects."""
        self.centre = drawn.descriptions.mean(dim=0) / 2 + background.mean(dim=0) / 2
        order = torch.randperm(len(soft_labels))
        labels = soft_labels[order].argmax(dim=1)
        kept = torch.cat([order[labels == label][:per_class] for label in labels.unique()])
        self.positives, self.soft_labels = self.embed(drawn.descriptions[kept]), soft_labels[kept]
        self.negatives = self.embed(background[torch.randperm(len(background))[:_MOST_NEGATIVES]])
        self.likeness = (self.positives @ self.positives.T).fill_diagonal_(0).amax(dim=1).median()
        self._fit_classes(drawn, soft_labels)

        counts = soft_labels.sum(dim=0)[:, None]
        means = soft_labels.T @ drawn.shapes / counts.clamp(min=1e-6)
        errors = (drawn.shapes - soft_labels @ means) ** 2
        spreads = ((soft_labels.T @ errors + 3 * (errors.mean(dim=0) + 0.01)) / (counts + 3)).sqrt()
        self.class_traits = torch.cat([means, spreads, counts.clamp(min=1).log()], dim=1)

    def embed(self, descriptions: Tensor) -> Tensor:
        return nn.functional.normalize(descriptions - self.centre, dim=1)

    def class_probs(self, looks: Looks) -> Tensor:
        return linear(self.class_weights, torch.cat(looks, dim=1)).softmax(dim=1)

    def cues(self, looks: Looks, class_probs: Tensor) -> dict[str, Tensor]:
        embeddings = self.embed(looks.descriptions)
        best, rows = (embeddings @ self.positives.T).topk(min(5, len(self.positives)), dim=1)
        means, spreads, counts = (class_probs @ self.class_traits).split(2, dim=1)
        size, aspect = (looks.shapes - means).unbind(dim=1)
        return dict(
            like_the_best_patch=best[:, 0] - self.likeness,
            like_several_patches=best.mean(dim=1) - self.likeness,
            unlike_the_negative_patches=best[:, 0] - (embeddings @ self.negatives.T).amax(dim=1),
            class_probability=class_probs.amax(dim=1),
            class_of_the_best_patch=(class_probs * self.soft_labels[rows[:, 0]]).sum(dim=1),
            boxes_of_its_class=counts[:, 0],
            size=size,
            aspect=aspect.abs(),
            size_in_spreads=(size / spreads[:, 0]).clamp(-6, 6),
            aspect_in_spreads=(aspect / spreads[:, 1]).abs().clamp(max=6),
        )

    def _fit_classes(self, drawn: Looks, soft_labels: Tensor) -> None:
        factors = [
            (weight / (block.var(dim=0, correction=0).sum().sqrt() + noise)).expand(block.size(1))
            for block, weight, noise in zip(drawn, _WEIGHTS, _NOISE, strict=True)
        ]
        inputs, factor = torch.cat(drawn, dim=1).cpu().numpy(), torch.cat(factors).cpu().numpy()
        mean, labels = inputs.mean(axis=0), soft_labels.cpu().numpy()
        # People draw a few of each class, however rare, so the counts are mostly evened out.
        counts = labels.sum(axis=0)
        weights = labels @ counts.clip(1) ** -0.7
        table, bias = fit_softmax((inputs - mean) * factor, labels, weights / weights.mean(), 0.02)
        table = table * factor[:, None]
        bias = np.where(counts > 0, bias - mean @ table, -100)
        self.class_weights = soft_labels.new_tensor(np.r_[table, bias[None]])
