"""Would SAM 2.1 tiny tighten a run's boxes? AP75 on its first images, without and with it.

SAM's boxes are corrected by how those that it gives for the drawn boxes differ from them.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from quality import print_heading, print_row
from torchvision.ops import masks_to_boxes
from transformers import Sam2Model, Sam2Processor

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Origin
from mmcompletr.annotations.geometry import to_xywh
from mmcompletr.evaluation import score
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import load_labels
from mmcompletr.models.backbones.frozen import bfloat16_is_faster

MODEL, IMAGES = 'facebook/sam2.1-hiera-tiny', 24
# A box ends after the last pixel of its mask.
PAST_LAST = np.array([0, 0, 1, 1])


def first_images(labels: Annotations) -> Annotations:
    boxes = labels.boxes[labels.boxes.image < IMAGES]
    return labels.replace(images=labels.images[:IMAGES], boxes=boxes)


@torch.inference_mode()
def outlines(labels: Annotations) -> np.ndarray:
    """The corners of the mask that each box prompts, or its own where that is empty."""
    model: Any = Sam2Model.from_pretrained(MODEL)
    processor, corners = Sam2Processor.from_pretrained(MODEL), labels.boxes.xyxy
    for image, rows in labels.boxes.rows_by_image().items():
        pixels = load_image(Path(str(labels.images[image].path)))
        inputs = processor(pixels, input_boxes=[corners[rows].tolist()], return_tensors='pt')
        with torch.autocast('cpu', enabled=bfloat16_is_faster()):
            logits = model(**inputs, multimask_output=False).pred_masks.float()
        masks = processor.post_process_masks(logits, inputs['original_sizes'])[0][:, 0]
        filled = masks.any(dim=(1, 2))
        corners[rows[filled.numpy()]] = masks_to_boxes(masks[filled]).numpy() + PAST_LAST
    return corners


def as_drawn(corners: np.ndarray, labels: Annotations) -> np.ndarray:
    """Move each edge by its median offset from the drawn boxes, in box sizes."""
    drawn = labels.boxes.origin == Origin.DRAWN
    sizes = np.tile(corners[:, 2:] - corners[:, :2], 2)
    moved = corners + sizes * np.median(((labels.boxes.xyxy - corners) / sizes)[drawn], axis=0)
    return np.where(drawn[:, None], labels.boxes.xyxy, moved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='holds images/ and train_full.json')
    parser.add_argument('run', type=Path, help='of `mmcompletr complete` on those images')
    args = parser.parse_args()
    labels = first_images(load_labels(args.run / 'completed.json', args.data / 'images'))
    truth = first_images(formats.read(args.data / 'train_full.json'))

    started = time.perf_counter()
    ours, refitted = labels.boxes.xyxy, as_drawn(outlines(labels), labels)
    seconds = (time.perf_counter() - started) / IMAGES
    versions = (ours, refitted, (ours + refitted) / 2)
    boxes = (labels.boxes.replace(xywh=to_xywh(corners)) for corners in versions)
    ap75 = (f'{100 * score(labels.replace(boxes=each), truth).ap75:.1f}' for each in boxes)
    print_heading('Set', 'Ours', "SAM's", 'Their mean', 'Seconds an image')
    print_row(args.data.name, *ap75, f'{seconds:.1f}')


if __name__ == '__main__':
    main()
