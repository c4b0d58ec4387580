"""Other tools, each installed on first use into its own virtual environment in pytest's cache."""

import subprocess
import sysconfig
import venv
from pathlib import Path

import PIL.Image
import pytest

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin

REQUIREMENTS = Path(__file__).parent / 'requirements'


@pytest.fixture(scope='session')
def installed(pytestconfig):
    """The folder of a tool's programs. ``share`` lends it our packages, such as torch."""

    def installed(tool, share=False):
        home = pytestconfig.cache.mkdir(tool)
        paths = sysconfig.get_paths(vars={'base': home, 'platbase': home})
        wanted, present = REQUIREMENTS / f'{tool}.txt', home / 'installed.txt'
        lent = sysconfig.get_path('purelib') if share else ''
        recipe = wanted.read_text() + lent  # the environment that lent them last may be gone
        if not present.exists() or present.read_text() != recipe:
            venv.create(home, clear=True, with_pip=True)
            if share:
                Path(paths['purelib'], 'shared.pth').write_text(lent)
            pip = [Path(paths['scripts'], 'python'), '-m', 'pip']
            subprocess.run([*pip, 'install', '--quiet', '--no-compile', '-r', wanted], check=True)
            present.write_text(recipe)
        return Path(paths['scripts'])

    return installed


@pytest.fixture
def labels(tmp_path):
    """Drawn and found boxes, on an upright photo and a turned one, and a checked, empty photo."""
    images = []
    for name, orientation in [('a.jpg', 1), ('day 2/birne ü.jpg', 6), ('empty.jpg', 1)]:
        path = tmp_path / 'photos' / name
        path.parent.mkdir(exist_ok=True)
        exif = PIL.Image.Exif()
        exif[0x0112] = orientation
        PIL.Image.new('RGB', (320, 200)).save(path, exif=exif)
        size = (200, 320) if orientation == 6 else (320, 200)
        images.append(Image(len(images) * 7, name, *size, name == 'empty.jpg', path))
    return Annotations(
        images=tuple(images),
        categories=(Category(0, 'pear'), Category(5, 'fig: ripe & red')),
        boxes=Boxes.of(
            [[0, 0, 40, 30], [250.25, 120.5, 69.75, 79.5], [150, 270, 45.5, 44]],
            image=[0, 0, 1],
            label=[0, 1, 0],
            annotator=[0, -1, 0],
            score=[1, 0.5, 1],
            origin=[Origin.DRAWN, Origin.COMPLETED, Origin.DRAWN],
        ),
        annotators=('ann',),
    )


@pytest.fixture
def assert_same_boxes():
    """Compare rows of (image file, class, x, y, width, height) with those of ``labels``."""

    def assert_same_boxes(rows):
        assert sorted((Path(file).stem, name, *xywh) for file, name, *xywh in rows) == [
            pytest.approx(('a', 'fig: ripe & red', 250.25, 120.5, 69.75, 79.5), abs=1e-3),
            pytest.approx(('a', 'pear', 0, 0, 40, 30), abs=1e-3),
            pytest.approx(('birne ü', 'pear', 150, 270, 45.5, 44), abs=1e-3),
        ]

    return assert_same_boxes
