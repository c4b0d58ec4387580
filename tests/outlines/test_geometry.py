"""Outlines and sizes, against values worked out by hand."""

import math

import numpy as np
import pycocotools.mask
import pytest

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.annotations.outlines import Outline
from mmcompletr.annotations.sizes import PixelSize, Sizes

TRIANGLE = dict(segmentation=[[10, 20, 50, 20, 10, 50]])  # with sides of 30, 40 and 50


def test_sizes_are_those_of_the_outline_or_else_of_the_box():
    boxes = Boxes.of([[10, 20, 40, 30]] * 2, extra=[TRIANGLE, None])
    sizes = Sizes.of(boxes, PixelSize.parse('0.5 mm'))
    assert sizes.area.tolist() == [150, 300]
    assert sizes.length.tolist() == [25, 20]
    assert sizes.width.tolist() == pytest.approx([12, 15])
    assert (sizes.outlined.tolist(), sizes.unit) == ([True, False], 'mm')


@pytest.mark.parametrize('degrees', [0, 30, 45, 100])
def test_an_ellipse_is_traced_between_cells_whichever_way_it_lies(degrees):
    y, x = np.mgrid[:60, :60] + 0.5 - 30
    turned = (x + 1j * y) * np.exp(1j * math.radians(degrees))
    outline = Outline.traced(1 - np.hypot(turned.real / 25, turned.imag / 10), (100, 200), 2)
    assert outline.area == pytest.approx(math.pi * 50 * 20, rel=0.005)
    assert (outline.length, outline.width) == pytest.approx((100, 40), rel=0.005)
    assert outline.region.centroid.coords[0] == pytest.approx((160, 260))


@pytest.mark.parametrize('compressed', [True, False])
def test_run_lengths_keep_their_place_their_parts_and_their_holes(compressed):
    mask = np.zeros((40, 50), np.uint8, order='F')
    mask[5:25, 10:40], mask[10:15, 20:30], mask[36:, 44:] = 1, 0, 1
    if compressed:
        counts = pycocotools.mask.encode(mask)['counts'].decode()
    else:
        changes = np.flatnonzero(np.diff(mask.ravel('F'))) + 1
        counts = np.diff([0, *changes, mask.size]).tolist()
    outline = Outline.of(dict(segmentation=dict(size=[40, 50], counts=counts)))
    assert outline.xywh.tolist() == [10, 5, 40, 35]
    assert outline.area == pytest.approx(600 - 50 + 24, abs=1)
    assert len(outline.segmentation) == 2


def test_a_polygon_that_crosses_itself_counts_both_its_halves():
    assert Outline.of(dict(segmentation=[[0, 0, 10, 10, 10, 0, 0, 10]])).area == 50


@pytest.mark.parametrize(
    'segmentation',
    [
        *(None, [], [[]], '', 'none', 7, [[1, 2, 3]], [[0, 0, 5, 5, 9, 9]], [['a'] * 6]),
        *({'counts': []}, {'size': [4, 4], 'counts': [16]}, [[1, 2, 9, 2, 9, 7, 1, 7]]),
    ],
)
def test_what_holds_no_shape_is_no_outline(segmentation):
    assert Outline.of(dict(segmentation=segmentation)) is None


@pytest.mark.parametrize(
    ('text', 'length', 'unit'),
    [
        *((text, 0.2, 'mm') for text in ('0.2 mm', '0,2mm', ' .2 MM/px ', '5 pixels per mm')),
        *((text, 0.65, 'µm') for text in ('0.65 µm', '0.65μm/pixel', '0,650 um', '.65 Microns')),
        ('2e-3\N{NO-BREAK SPACE}metres per pixel', 0.002, 'm'),
        ('1.06 \N{ANGSTROM SIGN}/pix', 1.06, 'Å'),
        ('200dpi', 0.005, 'in'),
    ],
)
def test_a_pixel_size_is_read_as_people_type_it(text, length, unit):
    assert PixelSize.parse(text) == PixelSize.parse(str(PixelSize.parse(text))) == (length, unit)


@pytest.mark.parametrize('text', ['0.2', 0.2, 'mm', '0 mm', '-1 mm', '2 kg', '2 mm²', '1,200 dpi'])
def test_an_unclear_pixel_size_is_refused(text):
    with pytest.raises(InputError, match='pixel size'):
        PixelSize.parse(text)
