"""A first run, on a photo that comes with scikit-image."""

from pathlib import Path
from tempfile import TemporaryDirectory

import skimage.data
import skimage.io

from .. import formats
from ..annotations import Annotations, Boxes, Category, Image
from ..formats.files import write_folder
from ..formats.loading import StrPath
from ..labeling.result import Completion
from .completion import complete

# Four of the 24 coins, as left, top, width and height.
DRAWN = [(305, 16, 60, 56), (81, 106, 43, 39), (245, 173, 50, 48), (18, 233, 57, 55)]


def demo(out: StrPath, *, seed: int | None = None) -> Completion:
    """Write the photo and four boxes into ``out/input``, and complete them into ``out``."""
    folder = Path(out, 'input')
    photo = skimage.data.coins()
    height, width = photo.shape
    drawn = Annotations(
        (Image(1, 'coins.png', width, height),), (Category(1, 'coin'),), Boxes.of(DRAWN)
    )
    with TemporaryDirectory() as temporary:
        formats.write(drawn, Path(temporary, 'labels.json'))
        skimage.io.imsave(Path(temporary, 'coins.png'), photo)
        write_folder(folder, {path.name: path.read_bytes for path in Path(temporary).iterdir()})
    return complete(folder / 'labels.json', folder, out, seed=seed)
