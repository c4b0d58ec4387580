"""Pictures of a few completed images."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..annotations import Annotations, Boxes, Origin
from ..formats.files import write_folder
from ..formats.images import load_image

MAX_PREVIEWS = 12
LONGER_SIDE = 1200
DRAWN_COLOUR, FOUND_COLOUR = '#ffd400', '#00e5ff'


def write_previews(labels: Annotations, folder: Path) -> None:
    """Of images from across the dataset, with drawn boxes in yellow and found ones in blue."""
    rows, count = labels.rows_by_image(), min(len(labels.images), MAX_PREVIEWS)
    names = labels.class_names if len(labels.categories) > 1 else None
    files = {}
    for index in np.arange(count) * len(labels.images) // count:
        path = labels.images[index].path
        assert path is not None, 'completion has already read every image'
        files[f'{index + 1}-{path.stem[:100]}.jpg'] = _draw(path, labels.boxes[rows[index]], names)
    write_folder(folder, files)


def _draw(path: Path, boxes: Boxes, names: tuple[str, ...] | None) -> bytes:
    image = Image.fromarray(load_image(path))
    zoom = LONGER_SIDE / max(image.size)
    image = image.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom))))
    canvas = ImageDraw.Draw(image)
    for corners, label, origin in zip(boxes.xyxy * zoom, boxes.label, boxes.origin, strict=True):
        found = origin == Origin.COMPLETED
        colour = FOUND_COLOUR if found else DRAWN_COLOUR
        canvas.rectangle(corners.tolist(), outline=colour, width=2 if found else 5)
        if names:
            position = corners[0] + 6, corners[1] + 4
            canvas.text(position, names[label], colour, font_size=16, stroke_width=2, stroke_fill=0)
    buffer = io.BytesIO()
    image.save(buffer, 'JPEG', quality=85)
    return buffer.getvalue()
