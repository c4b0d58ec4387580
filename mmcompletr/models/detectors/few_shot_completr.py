"""The default model: CompleTR at a size that a laptop fits in seconds."""

from typing import Any

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import scale_boxes
from mmengine.structures import InstanceData
from torch import Tensor

from ...features.extractor import Extractor
from ..few_shot.decoder import Queries, pooled
from ..few_shot.edges import exercises
from ..few_shot.scene import Scene, centres
from ..proposers.base import as_extractor

# The lengths of the features and opinions that the scorer's priors are set for.
_FEATURE_LENGTH, _OPINION_SLOPE = 1.6, 4


@MODELS.register_module()
class FewShotCompleTR(BaseDetector):
    """Frozen networks, a first stage that is fitted to the drawn boxes, and a pre-trained decoder.

    ``LinearHeadsHook`` fits the first stage. Training steps only teach its edge fitter the style of
    the drawn boxes. A score is the probability that a box and its class are right.

    Args:
        backbone: A ``FrozenDINOv2`` with ``semantics``.
        query_generator: The first stage.
        proposer: A pre-trained detector, whose likely boxes become queries too.
        exercises: How many displaced boxes the edge fitter gets from each sample of a step.
        test_cfg: ``score_thr`` is the lowest objectness that is reported.
    """

    calibrated = True

    def __init__(
        self,
        backbone: dict,
        query_generator: dict,
        decoder: dict,
        test_cfg: dict,
        proposer: dict | None = None,
        exercises: int = 12,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone, self.query_generator = map(MODELS.build, (backbone, query_generator))
        self.proposer = MODELS.build(proposer) if proposer else None
        self.decoder = MODELS.build(decoder).requires_grad_(False)
        self.exercises, self.test_cfg = exercises, test_cfg

    @property
    def extractors(self) -> list[Extractor]:
        if self.proposer and self.query_generator.proposals.is_fitted:
            return [self.backbone, as_extractor(self.proposer, self.backbone.device)]
        return [self.backbone]

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        parts = []
        with torch.no_grad(), torch.autocast(batch_inputs.device.type, enabled=False):
            for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
                scene, objects = self._scene(image, sample), sample.gt_instances.bboxes
                objects = objects[(centres(objects) < scene.limits[:2]).all(dim=1)]
                # A crop without an object still takes its step, which other processes wait for.
                count = self.exercises if len(objects) else 1
                strips, edges, overlaps = exercises(
                    scene, objects if len(objects) else image.new_tensor([[0, 0, 9, 9]]), count
                )
                parts.append((strips, edges, overlaps * bool(len(objects))))
        return self.query_generator.edge_fitter.loss(*map(torch.cat, zip(*parts, strict=True)))

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        found = self.extract_feat(batch_inputs, batch_data_samples)
        for sample, queries in zip(batch_data_samples, found, strict=True):
            instances = self._decide(queries)
            if rescale:
                factors = [1 / factor for factor in sample.scale_factor]
                instances.bboxes = scale_boxes(instances.bboxes, factors)
            sample.pred_instances = instances
        return batch_data_samples

    def extract_feat(self, batch_inputs: Tensor, samples: SampleList) -> list[Queries]:
        if not self.query_generator.is_fitted:
            raise RuntimeError('FewShotCompleTR has seen no box: train it with LinearHeadsHook.')
        scenes = (
            self._scene(image, sample, self.extractors)
            for image, sample in zip(batch_inputs, samples, strict=True)
        )
        with torch.autocast(batch_inputs.device.type, enabled=False):
            return [*map(self.query_generator, scenes)]

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> tuple:
        return tuple(map(self.decoder, self.extract_feat(batch_inputs, batch_data_samples)))

    def _scene(
        self, padded: Tensor, sample: DetDataSample, needed: list[Extractor] | None = None
    ) -> Scene:
        """What is ``needed`` and did not come from the cache is extracted now."""
        pixels = padded[:, : sample.img_shape[0], : sample.img_shape[1]].permute(1, 2, 0)
        arrays = dict(sample.items(), pixels=pixels)
        for extractor in needed or ():
            if not all(part in arrays for part in extractor.parts):
                rgb = pixels.flip(-1).byte().contiguous().cpu().numpy()
                arrays.update(zip(extractor.parts, extractor.extract(rgb), strict=True))
        return Scene.of(sample.tile, arrays, self.query_generator.basis)

    def _decide(self, queries: Queries) -> InstanceData:
        logits, named, corners = self.decoder(queries)
        objectness, corners = pooled(logits.sigmoid(), corners)
        likeliest, labels = queries.class_probs.max(dim=1)
        # The decoder knows how far to trust the likeliest class. The others share the rest.
        others = queries.class_probs.scatter(1, labels[:, None], 0)
        named = torch.where(others.sum(dim=1) > 1e-30, named.sigmoid(), likeliest)
        class_probs = others / others.sum(dim=1, keepdim=True).clamp(min=1e-30)
        class_probs = (class_probs * (1 - named[:, None])).scatter(
            1, labels[:, None], named[:, None]
        )
        instances = InstanceData(
            bboxes=corners,
            labels=labels,
            scores=objectness * named,
            objectness=objectness,
            class_probs=class_probs,
            features=_FEATURE_LENGTH * queries.embeddings,
            opinions=_OPINION_SLOPE * (queries.opinions - 0.5),
        )
        return instances[instances.objectness >= self.test_cfg['score_thr']]
