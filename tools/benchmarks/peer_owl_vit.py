"""Complete labels with OWL-ViT, prompted with the mean embedding of each class's drawn boxes.

A drawn box is embedded within its whole image, which serves far better than a crop of it. There are
two ways to score a box, and each gets a file of candidates.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from peers import parse_arguments, write_candidates
from torch import Tensor
from torch.nn.functional import normalize
from torchvision.ops import box_convert, box_iou
from transformers import OwlViTForObjectDetection, OwlViTImageProcessor

from mmcompletr.annotations import Annotations, Boxes, Origin
from mmcompletr.annotations.geometry import to_xywh
from mmcompletr.features.engines import autocast
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import load_labels

MODEL = 'google/owlvit-base-patch32'
DEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
# Of the best overlap with a drawn box: proposals that reach it may stand for that box.
NEARLY_BEST = 0.8


class Proposals(NamedTuple):
    """One image's, before any prompt."""

    corners: Tensor
    features: Tensor
    embeddings: Tensor


def propose(model: Any, processor: Any, pixels: np.ndarray) -> Proposals:
    inputs = processor(pixels, return_tensors='pt').pixel_values.to(DEVICE)
    with autocast(DEVICE):  # in the fastest precision that torch has here
        grid, _ = model.image_embedder(inputs)
    grid = grid.float().cpu()
    features = grid.flatten(1, 2)
    corners = box_convert(model.box_predictor(features, grid)[0], 'cxcywh', 'xyxy').clamp(0, 1)
    embeddings = normalize(model.class_predictor(features)[1][0], dim=-1)
    return Proposals(corners * torch.tensor(pixels.shape[1::-1] * 2), features[0], embeddings)


def prompts(drawn: Annotations, seen: list[Proposals]) -> Tensor:
    """Classes x channels. As in OWL-ViT's paper, the least ordinary of the fitting proposals."""
    sums = torch.zeros(len(drawn.categories), seen[0].embeddings.size(1))
    boxes = drawn.boxes
    for corners, image, label in zip(boxes.xyxy, boxes.image, boxes.label, strict=True):
        overlaps = box_iou(torch.tensor(corners[None]).float(), seen[image].corners)[0]
        fitting = seen[image].embeddings[overlaps >= NEARLY_BEST * overlaps.max()]
        sums[label] += fitting[(fitting @ seen[image].embeddings.mean(dim=0)).argmin()]
    return normalize(sums, dim=-1)


def scored(corners: Tensor, scores: Tensor, image: int) -> Boxes:
    best, labels = scores.double().max(dim=1)
    xywh = to_xywh(corners.double().numpy())
    boxes = Boxes.of(xywh, image=image, label=labels, score=best, origin=Origin.COMPLETED)
    return boxes[xywh[:, 2:].min(axis=1) >= 1]


@torch.inference_mode()
def main() -> None:
    args = parse_arguments(__doc__)
    drawn = load_labels(args.labels, args.images)
    model: Any = OwlViTForObjectDetection.from_pretrained(MODEL)
    model.owlvit.to(DEVICE)
    model.layer_norm.to(DEVICE)
    processor = OwlViTImageProcessor.from_pretrained(MODEL)
    seen = [propose(model, processor, load_image(i.path)) for i in drawn.images if i.path]
    queries = prompts(drawn, seen)

    def by_cosine(proposals: Proposals) -> Tensor:
        return (proposals.embeddings @ queries.T + 1) / 2

    def by_logit(proposals: Proposals) -> Tensor:
        # Damped, as image prompts give logits at which a sigmoid cannot tell boxes apart.
        return (model.class_predictor(proposals.features, queries)[0] / 10).sigmoid()

    for name, scores in dict(cosine=by_cosine, logit=by_logit).items():
        found = [scored(each.corners, scores(each), image) for image, each in enumerate(seen)]
        write_candidates(drawn, Boxes.concatenate(found), args.out / f'candidates-{name}.json')


if __name__ == '__main__':
    main()
