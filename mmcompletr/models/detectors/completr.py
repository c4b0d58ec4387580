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
from mmdet.structures import SampleList
from mmdet.structures.bbox import scale_boxes
from mmdet.utils import reduce_mean
from mmengine.model import stack_batch
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..layers.queries import Encoded, Goal, PatchTargets, likeness


@MODELS.register_module()
class CompleTR(DeformableDETR):
    """Finds the objects of one class at a time: the class of the patch added to its queries.

    ``encoder`` may be None, for a backbone that is a transformer already. ``test_cfg.score_thr``
    is the lowest score that is reported; there is no cap on the number of boxes.

    Args:
        patch_encoder: Turns patches into embeddings.
        query_generator: Makes the object queries, and has its own losses if it needs any.
        spare_negative_class: The paper makes everything background under a negative patch, even
            boxes of that patch's own class. If true, those boxes are ignored instead.
    """

    class_labels: Tensor
    class_embeddings: Tensor

    def __init__(
        self,
        patch_encoder: dict,
        query_generator: dict,
        spare_negative_class: bool = False,
        **kwargs: Any,
    ) -> None:
        if kwargs.get('with_box_refine'):
            raise ValueError('CompleTR does not support with_box_refine.')
        super().__init__(**kwargs)
        self.patch_encoder = MODELS.build(patch_encoder)
        self.query_generator = MODELS.build(query_generator)
        self.spare_negative_class = spare_negative_class
        # Buffers, so that a checkpoint predicts without the images that its patches came from.
        self.register_buffer('class_labels', torch.empty(0, dtype=torch.long))
        self.register_buffer('class_embeddings', torch.empty(0, self.embed_dims))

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
        positives = [PatchTargets.positive(sample) for sample in samples]
        num_objects = reduce_mean(torch.cat([image.chances for image in positives]).sum())
        kinds = [([sample.positive_patches for sample in samples], positives)]
        if 'negative_patches' in samples[0]:
            negatives = [PatchTargets.negative(s, self.spare_negative_class) for s in samples]
            kinds.append(([sample.negative_patches for sample in samples], negatives))

        losses: dict[str, Any] = defaultdict(float)
        for patches, targets in kinds:
            goal = Goal(targets, max(num_objects.item(), 1))
            patch = self.embed(torch.stack(patches))
            decoded, generator_losses = self.decode(encoded, patch, goal)
            head_losses = self.bbox_head.loss(decoded, encoded.sizes, goal)
            for name, loss in (generator_losses | head_losses).items():
                losses[name] += loss
        if 'close_ups' in samples[0]:
            close_ups = self._normalised(torch.cat([sample.close_ups for sample in samples]))
            losses['loss_fit'] = self.query_generator.box_fitter.loss(close_ups)
        return dict(losses)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        encoded = self.encode(batch_inputs, batch_data_samples)
        per_class = [
            self.bbox_head.predict(decoded, encoded.sizes)
            for decoded in self._decode_classes(encoded)
        ]
        # Classes need not have equally many queries.
        counts = self.class_labels.new_tensor([scores.size(1) for scores, _ in per_class])
        labels = self.class_labels.repeat_interleave(counts)
        scores, boxes = (torch.cat(column, dim=1) for column in zip(*per_class, strict=True))
        for sample, image_scores, image_boxes in zip(
            batch_data_samples, scores, boxes, strict=True
        ):
            if rescale:
                image_boxes = scale_boxes(image_boxes, [1 / f for f in sample.scale_factor])
            keep = image_scores >= self.test_cfg['score_thr']
            sample.pred_instances = InstanceData(
                bboxes=image_boxes[keep], scores=image_scores[keep], labels=labels[keep]
            )
        return batch_data_samples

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
        return Encoded(images, sizes, feats, decoder_inputs)

    def embed(self, patches: Tensor) -> Tensor:
        """The mean embedding of each set of patches: sets x patches x ... to sets x channels."""
        embeddings = self.patch_encoder(patches.flatten(0, 1), self._backbone_on_crops)
        return embeddings.unflatten(0, patches.shape[:2]).mean(dim=1)

    def decode(
        self, encoded: Encoded, patch: Tensor, goal: Goal | None = None
    ) -> tuple[dict, dict[str, Tensor]]:
        """The head's inputs for one patch embedding per image, and the generator's losses."""
        queries, losses = self.query_generator(encoded, patch, goal)
        decoded = self.forward_decoder(
            query=queries.content + patch[:, None],  # equation 2
            query_pos=queries.position,
            reference_points=queries.references,
            **encoded.decoder_inputs,
        )
        if queries.keys is not None:
            decoded['priors'] = (likeness(queries.keys, patch).detach() - queries.doubts)[..., None]
        return decoded, losses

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
        for name in ('class_labels', 'class_embeddings'):
            if (saved := state_dict.get(prefix + name)) is not None:
                setattr(self, name, getattr(self, name).new_empty(saved.shape))
        super()._load_from_state_dict(state_dict, prefix, *args)
