"""What the drawn boxes look like, and which class a box has."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..layers.resizable import ResizableBuffers
from .ridge import linear
from .scene import Scene

_MOST_NEGATIVES = 512
# The scatter that every direction is given before any box, and what tempers the classes' logits.
_SHRINKAGE, _TEMPERATURE = 0.3, 7


class Looks(NamedTuple):
    """What :class:`Scene` says of some boxes."""

    descriptions: Tensor
    middles: Tensor
    shapes: Tensor
    colours: Tensor
    places: Tensor

    @classmethod
    def of(cls, scene: Scene, corners: Tensor) -> Looks:
        views = scene.describe, scene.middles, scene.shapes, scene.colours, scene.places
        return cls(*(view(corners) for view in views))


# For each of those: its weight in naming a class, and a spread that would be only noise.
_WEIGHTS, _NOISE = (1, 0.7, 0.2, 0.15, 0.1), (0.01, 0.01, 0.1, 0.03, 0.1)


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
        """Linear discriminant analysis, which learns from all classes what varies within one.

        With a few boxes of each, that swaps look-alikes far less often than a softmax does.
        """
        factors = torch.cat(
            [
                (weight / (block.var(dim=0, correction=0).sum().sqrt() + noise)).expand_as(block[0])
                for block, weight, noise in zip(drawn, _WEIGHTS, _NOISE, strict=True)
            ]
        )
        inputs, counts = torch.cat(drawn, dim=1), soft_labels.sum(dim=0)
        centre = inputs.mean(dim=0)
        inputs = (inputs - centre) * factors
        means = soft_labels.T @ inputs / counts.clamp(min=1e-6)[:, None]
        errors = inputs - soft_labels @ means
        covariance = (errors.T @ errors + _SHRINKAGE * torch.eye(len(centre))) / len(errors)
        table = torch.cholesky_solve(means.T, torch.linalg.cholesky(covariance)) / _TEMPERATURE
        # People draw a few of each class, however rare, so the counts are half evened out.
        bias = (counts.log() - (means.T * table).sum(dim=0)) / 2
        table = table * factors[:, None]
        bias = torch.where(counts > 0, bias - centre @ table, -1e4)
        self.class_weights = torch.cat([table, bias[None]])
