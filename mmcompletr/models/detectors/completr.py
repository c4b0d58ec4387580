"""CompleTR: a Deformable DETR that is told what to find by patches of drawn boxes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from mmcv.ops import MultiScaleDeformableAttention
from mmdet.models import (
    DeformableDETR,
    DeformableDetrTransformerDecoder,
    DeformableDetrTransformerEncoder,
    DetectionTransformer,
    SinePositionalEncoding,
)
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import scale_boxes
from mmdet.utils import reduce_mean
from mmengine.model import stack_batch
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ...features.extractor import Extractor
from ..layers.nesting import unnested
from ..layers.queries import BatchTargets, Encoded, PatchTargets, Queries
from ..layers.resizable import resize_buffers
from ..proposers.base import as_extractor


@MODELS.register_module()
class CompleTR(DeformableDETR):
    """Finds the objects that the patches added to its queries show.

    As in the paper, it takes one pass for each class. A stored model with ``linear_heads`` takes
    one for all: each query gets the patch that it resembles, and the heads name its box's class.

    ``encoder`` may be None, for a backbone that is a transformer already. ``test_cfg.score_thr``
    is the lowest score that is reported; there is no cap on the number of boxes.

    Args:
        patch_encoder: Turns patches into embeddings.
        query_generator: Makes the object queries, and has its own losses if it needs any.
        spare_negative_class: The paper makes everything background under a negative patch, even
            boxes of that patch's own class. If true, those boxes are ignored instead.
        linear_heads: Judge the proposer's boxes, and name classes.
        proposer: A pre-trained detector, whose likely boxes become queries too.
    """

    class_labels: Tensor
    class_embeddings: Tensor

    def __init__(
        self,
        patch_encoder: dict,
        query_generator: dict,
        spare_negative_class: bool = False,
        linear_heads: dict | None = None,
        proposer: dict | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get('with_box_refine'):
            raise ValueError('CompleTR does not support with_box_refine.')
        super().__init__(**kwargs)
        self.patch_encoder = MODELS.build(patch_encoder)
        self.query_generator = MODELS.build(query_generator)
        self.spare_negative_class = spare_negative_class
        self.linear_heads = MODELS.build(linear_heads) if linear_heads else None
        self.proposer = MODELS.build(proposer) if proposer and linear_heads else None
        # Buffers, so that a checkpoint predicts without the images that its patches came from.
        self.register_buffer('class_labels', torch.empty(0, dtype=torch.long))
        self.register_buffer('class_embeddings', torch.empty(0, self.embed_dims))

    @property
    def extractors(self) -> list[Extractor]:
        """The frozen networks whose arrays prediction takes from its samples."""
        if not isinstance(self.backbone, Extractor):
            return []
        if self.proposer and self.linear_heads and self.linear_heads.judges_proposals:
            return [self.backbone, as_extractor(self.proposer, self.backbone.device)]
        return [self.backbone]

    def _init_layers(self) -> None:
        self.positional_encoding: Any = SinePositionalEncoding(**self.positional_encoding)
        self.encoder: Any = self.encoder and DeformableDetrTransformerEncoder(**self.encoder)
        self.decoder: Any = DeformableDetrTransformerDecoder(**self.decoder)
        self.embed_dims = self.decoder.embed_dims
        self.level_embed = nn.Parameter(
            torch.randn(self.num_feature_levels, self.embed_dims), self.encoder is not None
        )

    def init_weights(self) -> None:
        # DeformableDETR's own would look for the layers that the query generator replaces.
        DetectionTransformer.init_weights(self)
        for coder in filter(None, (self.encoder, self.decoder)):
            for parameter in coder.parameters():
                if parameter.dim() > 1:
                    nn.init.xavier_uniform_(parameter)
            for module in coder.modules():
                if isinstance(module, MultiScaleDeformableAttention):
                    module.init_weights()

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        samples = batch_data_samples
        encoded = self.encode(batch_inputs, samples)
        positives = [*map(PatchTargets.positive, samples)]
        num_objects = reduce_mean(torch.cat([image.chances for image in positives]).sum())
        kinds = [('positive_patches', positives)]
        if 'negative_patches' in samples[0]:
            negatives = [PatchTargets.negative(s, self.spare_negative_class) for s in samples]
            kinds.append(('negative_patches', negatives))

        losses: dict[str, Any] = defaultdict(float)
        for kind, targets in kinds:
            batch_targets = BatchTargets(targets, max(num_objects.item(), 1))
            patch = self.embed(torch.stack([sample.get(kind) for sample in samples]))
            decoded, generator_losses = self.decode(encoded, patch, batch_targets)
            head_losses = self.bbox_head.loss(decoded, encoded.sizes, batch_targets)
            for name, loss in (generator_losses | head_losses).items():
                losses[name] += loss
        if 'close_ups' in samples[0]:
            close_ups = self._normalised(torch.cat([sample.close_ups for sample in samples]))
            losses['loss_fit'] = self.query_generator.box_fitter.loss(close_ups)
        return dict(losses)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        samples, heads = batch_data_samples, self.linear_heads
        if heads and heads.names_classes:
            self._run_frozen_models(batch_inputs, samples)
            found = self._predict_at_once(self.encode(batch_inputs, samples), samples)
        else:
            found = self._predict_each_class(self.encode(batch_inputs, samples))
        for sample, instances in zip(samples, found, strict=True):
            if rescale:
                instances.bboxes = scale_boxes(
                    instances.bboxes, [1 / factor for factor in sample.scale_factor]
                )
            sample.pred_instances = instances
        return samples

    def _predict_each_class(self, encoded: Encoded) -> list[InstanceData]:
        per_class = [
            self.bbox_head.predict(decoded, encoded.sizes)
            for decoded in self._decode_classes(encoded)
        ]
        # Classes need not have equally many queries.
        counts = self.class_labels.new_tensor([scores.size(1) for scores, _ in per_class])
        labels = self.class_labels.repeat_interleave(counts)
        columns = (torch.cat(column, dim=1) for column in zip(*per_class, strict=True))
        return [
            InstanceData(bboxes=boxes, scores=scores, labels=labels)[scores >= self._least_score]
            for scores, boxes in zip(*columns, strict=True)
        ]

    def _predict_at_once(self, encoded: Encoded, samples: SampleList) -> list[InstanceData]:
        assert self.linear_heads
        patches = self.class_embeddings.expand(len(samples), -1, -1)
        queries, _ = self.query_generator(encoded, patches)
        scores, boxes = self.bbox_head.predict(
            self._refine(encoded, queries, patches), encoded.sizes
        )
        found = []
        for index, sample in enumerate(samples):
            objectness = unnested(boxes[index], scores[index].logit(eps=1e-6)).sigmoid()
            instances = InstanceData(bboxes=boxes[index], objectness=objectness)
            if queries.opinions is not None:
                instances.opinions = queries.opinions[index]
            instances = instances[objectness >= self._least_score]
            instances.features, sides = self.describe(sample, instances.bboxes)
            inputs = self.linear_heads.class_inputs(instances.features, sides)
            instances.class_probs = self.linear_heads.class_probs(inputs)
            chances, instances.labels = instances.class_probs.max(dim=1)
            instances.scores = instances.objectness * chances
            found.append(instances)
        return found

    def describe(self, sample: DetDataSample, corners: Tensor) -> tuple[Tensor, Tensor]:
        """What boxes in a sample look like, and their sides in the image's own pixels."""
        assert self.linear_heads
        describer = self.linear_heads.describer
        maps = [sample.get(name) for name in ('features', 'semantics') if name in sample]
        sides = (corners[:, 2:] - corners[:, :2]) / corners.new_tensor(sample.scale_factor)
        return describer(describer.pool(maps, corners / self.backbone.cell)), sides

    def propose(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The proposer's boxes and embeddings, for an image that is normalised as usual."""
        assert self.proposer
        preprocessor = self.data_preprocessor
        return self.proposer((image * preprocessor.std + preprocessor.mean) / 255)

    def _run_frozen_models(self, images: Tensor, samples: SampleList) -> None:
        """Give the samples what they lack, as under MMEngine's loops, which know no cache."""
        heads = self.linear_heads
        assert heads
        for padded, sample in zip(images, samples, strict=True):
            image = padded[:, : sample.img_shape[0], : sample.img_shape[1]]
            if 'features' not in sample:
                maps = self.backbone(image[None])
                for name, tokens in zip(('features', 'semantics'), maps, strict=False):
                    sample.set_field(tokens[0].permute(1, 2, 0), name)
            if heads.judges_proposals and 'proposals' not in sample:
                cached = sample.get('corners'), sample.get('embeddings')
                corners, embeddings = cached if 'corners' in sample else self.propose(image)
                # In half precision, as the heads learned from.
                inputs = heads.object_inputs(*self.describe(sample, corners), embeddings).half()
                rows, logits = heads.likely_proposals(corners, inputs)
                sample.proposals = InstanceData(bboxes=corners[rows], scores=logits.sigmoid())

    @property
    def _least_score(self) -> float:
        return self.test_cfg['score_thr']

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> tuple:
        encoded = self.encode(batch_inputs, batch_data_samples)
        return tuple(self.bbox_head(**decoded) for decoded in self._decode_classes(encoded))

    def encode(self, images: Tensor, samples: SampleList) -> Encoded:
        if all('features' in sample for sample in samples):
            tokens = stack_batch([sample.features.permute(2, 0, 1).float() for sample in samples])
            feats = self.neck((tokens,))
        else:
            feats = self.extract_feat(images)
        encoder_inputs, decoder_inputs = self.pre_transformer(feats, samples)
        memory = self.forward_encoder(**encoder_inputs)['memory'] if self.encoder else None
        decoder_inputs['memory'] = encoder_inputs['feat'] if memory is None else memory
        sizes = images.new_tensor([sample.img_shape[::-1] for sample in samples])
        encoded = Encoded(images, sizes, feats, decoder_inputs)
        if self.linear_heads and all('proposals' in sample for sample in samples):
            proposals = [sample.proposals for sample in samples]
            return encoded._replace(
                proposals=proposals, proposer_share=self.linear_heads.proposer_share
            )
        return encoded

    def embed(self, patches: Tensor) -> Tensor:
        """The mean embedding of each set of patches: sets x patches x ... to sets x channels."""
        embeddings = self.patch_encoder(patches.flatten(0, 1), self._backbone_on_crops)
        return embeddings.unflatten(0, patches.shape[:2]).mean(dim=1)

    def decode(
        self, encoded: Encoded, patch: Tensor, batch_targets: BatchTargets | None = None
    ) -> tuple[dict, dict[str, Tensor]]:
        """The head's inputs for one patch embedding per image, and the generator's losses."""
        queries, losses = self.query_generator(encoded, patch, batch_targets)
        return self._refine(encoded, queries, patch), losses

    def _refine(self, encoded: Encoded, queries: Queries, patch: Tensor) -> dict:
        patches = patch[:, None] if queries.patches is None else queries.patches
        decoded = self.forward_decoder(
            query=queries.content + patches,  # equation 2
            query_pos=queries.position,
            reference_points=queries.references,
            **encoded.decoder_inputs,
        )
        if queries.priors is not None:
            decoded['priors'] = queries.priors[..., None]
        return decoded

    @torch.no_grad()
    def set_class_patches(self, patches: Mapping[int, Tensor]) -> None:
        """Give the patches that stand for each class label in prediction."""
        device = self.class_labels.device
        self.class_labels = torch.tensor(list(patches), device=device)
        self.class_embeddings = torch.cat(
            [self.embed(p[None].to(device)) for p in patches.values()]
        )

    def _decode_classes(self, encoded: Encoded) -> list[dict]:
        if not len(self.class_labels):
            raise RuntimeError('CompleTR has no class to look for: train it with ClassPatchHook.')
        batch_size = len(encoded.sizes)
        return [
            self.decode(encoded, patch.expand(batch_size, -1))[0] for patch in self.class_embeddings
        ]

    def _backbone_on_crops(self, crops: Tensor) -> Tensor:
        return self.backbone(self._normalised(crops))[-1]

    def _normalised(self, crops: Tensor) -> Tensor:
        return self.data_preprocessor(dict(inputs=crops))['inputs']

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # The number of classes is the checkpoint's, not the config's.
        resize_buffers(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)
