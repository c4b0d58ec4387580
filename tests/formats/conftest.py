import json

import numpy as np
import PIL.Image
import pytest

from mmcompletr.cli.main import main


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Write bytes, text or JSON to a relative path, and return that path."""

    def put(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path.relative_to(tmp_path)

    return put


@pytest.fixture
def photo(put):
    """Save an image of a stored size. Only those with one ``seed`` have the same content."""
    seeds = iter(range(1000, 2000))

    def photo(name, size=(100, 50), orientation=1, seed=None):
        rng = np.random.default_rng(next(seeds) if seed is None else seed)
        exif = PIL.Image.Exif()
        exif[0x0112] = orientation
        image = PIL.Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        path = put(name, b'')
        image.resize(size).save(path, exif=exif)
        return path

    return photo


@pytest.fixture
def coco():
    """Build a COCO dataset: 100 x 50 images and boxes that default to pears on image 1."""

    def coco(*boxes, images=('a.jpg',), categories=({'id': 1, 'name': 'pear'},), **more):
        images = [{'file_name': i} if isinstance(i, str) else i for i in images]
        boxes = [box if isinstance(box, dict) else {'bbox': box} for box in boxes]
        return {
            'images': [
                {'id': n, 'width': 100, 'height': 50, **image} for n, image in enumerate(images, 1)
            ],
            'categories': list(categories),
            'annotations': [
                {'id': n, 'image_id': 1, 'category_id': 1, **box} for n, box in enumerate(boxes, 1)
            ],
            **more,
        }

    return coco


@pytest.fixture
def rows():
    """Each box as (image name, class name, x, y, width, height)."""

    def rows(labels):
        boxes = labels.boxes
        return [
            (labels.images[image].file_name, labels.class_names[label], *xywh)
            for image, label, xywh in zip(
                boxes.image, boxes.label, boxes.xywh.tolist(), strict=True
            )
        ]

    return rows


@pytest.fixture
def cli(capsys):
    """Run a command line; returns its exit status and all that it printed."""

    def cli(line):
        status = main(line.split())
        return status, ''.join(capsys.readouterr())

    return cli
