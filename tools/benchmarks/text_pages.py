"""Make a synthetic set for completion.py: pages of nonsense, with a box around each line.

Lines of text are long and thin, unlike the objects of the real sets.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from matplotlib import get_data_path
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image

PAGES, DRAWN = 20, 100
WIDTH, HEIGHT, MARGIN, GUTTER = 620, 840, 50, 40
FONTS = 'Sans', 'Sans-Bold', 'Sans-Oblique', 'SansMono', 'Serif', 'Serif-Italic'


def words(font: ImageFont.FreeTypeFont, width: float, rng: np.random.Generator) -> str:
    """As many as fit, and at least one."""
    line = ''
    while True:
        longer = f'{line} {"".join(rng.choice(list(ascii_lowercase), rng.integers(2, 9)))}'.strip()
        if line and font.getlength(longer) > width:
            return line
        line = longer


def write_lines(page: Picture.Image, rng: np.random.Generator) -> Iterator[tuple[float, ...]]:
    """In paragraphs, in one column or two. Yields each line's box."""
    size, columns = int(rng.integers(13, 20)), int(rng.integers(1, 3))
    font = ImageFont.truetype(f'{get_data_path()}/fonts/ttf/DejaVu{rng.choice(FONTS)}.ttf', size)
    pitch = (WIDTH - 2 * MARGIN + GUTTER) // columns
    for left in range(MARGIN, MARGIN + columns * pitch, pitch):
        top = MARGIN
        while top < HEIGHT - MARGIN:
            ends_paragraph = rng.random() < 0.25
            share = rng.uniform(0.2, 0.9) if ends_paragraph else 1
            line = words(font, share * (pitch - GUTTER), rng)
            ImageDraw.Draw(page).text((left, top), line, '#222', font)
            yield left, top, font.getlength(line), 1.2 * size
            top += int(1.55 * size) + size * ends_paragraph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path, metavar='DATA/text')
    folder, rng = parser.parse_args().folder, np.random.default_rng(0)
    (folder / 'images').mkdir(parents=True, exist_ok=True)
    images, parts = [], []
    for index in range(PAGES):
        page = Picture.new('RGB', (WIDTH, HEIGHT), tuple(rng.integers(215, 255, 3).tolist()))
        parts.append(Boxes.of(list(write_lines(page, rng)), image=index))
        page.save(folder / 'images' / f'{index}.jpg', quality=80)
        images.append(Image(index + 1, f'{index}.jpg', WIDTH, HEIGHT))
    full = Annotations(tuple(images), (Category(1, 'line'),), Boxes.concatenate(parts))
    formats.write(full, folder / 'train_full.json')
    drawn = full.boxes[np.sort(rng.permutation(len(full.boxes))[:DRAWN])]
    formats.write(full.replace(boxes=drawn), folder / 'drawn_random_seed0.json')


if __name__ == '__main__':
    main()
