"""What the peers share: the arguments of `mmcompletr complete`, and its way to list candidates."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.labeling.merging import distinct, is_new


def parse_arguments(description: str | None) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument('labels', type=Path)
    parser.add_argument('--images', type=Path, required=True)
    parser.add_argument('--out', type=Path, required=True)
    return parser.parse_args()


def write_candidates(drawn: Annotations, found: Boxes, path: Path) -> None:
    """The drawn boxes, and one found box for each other object."""
    found = distinct(found)
    boxes = Boxes.concatenate([drawn.boxes, found[is_new(found, drawn.boxes)]])
    formats.write(drawn.replace(boxes=boxes), path)
