from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from mmcompletr.annotations import InputError
from mmcompletr.formats.image_folder import ImageFolder
from mmcompletr.formats.images import load_image, load_reduced, measure_image
from mmcompletr.formats.loading import load_labels, unlabelled_images

ODD = Path(__file__).parent / 'odd_files'
# Where EXIF says that the stored top left corner is displayed, as (row, column).
CORNERS = {
    1: (0, 0),
    2: (0, -1),
    3: (-1, -1),
    4: (-1, 0),
    5: (0, 0),
    6: (0, -1),
    7: (-1, -1),
    8: (-1, 0),
}


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'webp'])
@pytest.mark.parametrize('orientation', CORNERS)
def test_pixels_and_size_are_as_displayed(suffix, orientation):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    path = Path(f'a.{suffix}')
    PIL.Image.fromarray(stored).save(path, exif=exif)
    pixels, frame = load_image(path), measure_image(path)
    assert pixels.shape == ((64, 32, 3) if orientation > 4 else (32, 64, 3))
    assert (frame.height, frame.width) == pixels.shape[:2]
    assert pixels[CORNERS[orientation]].min() > 200


@pytest.mark.parametrize(
    ('name', 'values', 'expected'),
    [
        ('grey.png', np.uint8([[0, 128]]), [0, 128]),
        ('16-bit.png', np.uint16([[32896, 65535]]), [128, 255]),
        ('12-in-16-bit.tif', np.uint16([[2056, 4095]]), [128, 255]),
        ('big-endian.tif', np.array([[32896, 65535]], '>u2'), [128, 255]),
        ('float.tif', np.float32([[0.2, 1]]), [51, 255]),
        ('clear.png', np.uint8([[[9, 9, 9, 255], [9, 9, 9, 0]]]), [9, 255]),
    ],
)
def test_every_depth_becomes_rgb_bytes(name, values, expected):
    PIL.Image.fromarray(values).save(name)
    pixels = load_image(Path(name))
    assert pixels.dtype == np.uint8
    assert pixels.tolist() == [[[value] * 3 for value in expected]]


@pytest.mark.parametrize('stray', [65535, 40000])
@pytest.mark.parametrize('side', [8, 200])
def test_a_stray_pixel_does_not_darken_a_10_bit_image(side, stray):
    values = np.full((side, side), 512, np.uint16)
    values[0, :3] = stray, 1023, 0
    PIL.Image.fromarray(values).save('a.tif')
    assert load_image(Path('a.tif'))[0, :4, 0].tolist() == [255, 255, 0, 128]


@pytest.mark.parametrize('mode', ['RGB', 'RGBA', 'P', 'I;16'])
def test_reducing_in_strips_gives_the_whole_picture_upright(mode, monkeypatch):
    monkeypatch.setattr('mmcompletr.formats.bands._STRIP_VALUES', 5000)
    ramp = PIL.Image.linear_gradient('L').resize((400, 200))
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    ramp.convert(mode).save('a.png', exif=exif)
    expected = PIL.Image.fromarray(load_image(Path('a.png'))).reduce(4)
    assert expected.size == (50, 100)
    np.testing.assert_array_equal(load_reduced(Path('a.png'), 100), expected)


def test_an_iphones_photo_is_read_upright():
    pixels = load_image(ODD / 'turned.heic')
    assert (pixels.shape, measure_image(ODD / 'turned.heic')[:2]) == ((128, 64, 3), (64, 128))
    assert pixels[0, -1].min() > 200 and pixels[0, 0].max() < 50


def test_a_jpeg_decodes_to_no_less_than_is_needed(photo):
    path = photo('a.jpg', (800, 400), orientation=6)
    assert load_image(path, enough=0.2).shape == (200, 100, 3)
    assert load_reduced(path, 120).size == (60, 120)


@pytest.mark.parametrize(
    ('folder', 'right'),
    [
        ('tif-rgb16', lambda values: values * (255 / 4095)),
        ('tif-nodata', lambda values: values.clip(0)[..., None].repeat(3, 2) * (255 / 30)),
        ('tif-rgbn', lambda values: values[..., :3]),
    ],
)
def test_a_scientific_tiff_shows_its_real_values(folder, right):
    path = ODD / folder / 'photos/a.tif'
    np.testing.assert_allclose(load_image(path), right(tifffile.imread(path)), atol=0.51)


RAMP = np.arange(64 * 3).reshape(8, 8, 3).astype(np.uint16) + 64
DEEP = np.rint(RAMP * (4095 / 255)).astype(np.uint16)
GREY = {'photometric': 'minisblack'}


@pytest.mark.parametrize(
    ('values', 'options', 'unread'),
    [
        (DEEP, {'photometric': 'rgb', 'compression': 'lzw', 'predictor': True}, 0),
        (DEEP, {**GREY, 'planarconfig': 'contig', 'bigtiff': True, 'tile': (16, 16)}, 0),
        (DEEP.transpose(2, 0, 1), {**GREY, 'planarconfig': 'separate'}, 0),
        (np.dstack([DEEP, DEEP]), {**GREY, 'planarconfig': 'contig', 'compression': 'zstd'}, 3),
        (np.dstack([DEEP, DEEP[..., 0]]), {'photometric': 'rgb'}, 0),
        (RAMP.astype(np.uint8), {**GREY, 'planarconfig': 'contig'}, 0),
        (RAMP / 255, {'photometric': 'rgb'}, 0),
        (DEEP.transpose(2, 0, 1), {'imagej': True, 'metadata': {'axes': 'CYX'}}, 0),
        ([DEEP.transpose(2, 0, 1)] * 2, {**GREY, 'ome': True, 'metadata': {'axes': 'ZCYX'}}, 3),
        (np.rot90(DEEP), {'photometric': 'rgb', 'extratags': [(274, 'H', 1, 6)]}, 0),
    ],
    ids=range(10),
)
def test_every_layout_of_three_bands_gives_the_same_picture(values, options, unread):
    tifffile.imwrite('a.tif', np.array(values), **options)
    np.testing.assert_array_equal(load_image(Path('a.tif')), RAMP)
    assert measure_image(Path('a.tif')).unread == unread


def test_bands_that_were_saved_last_without_a_word_are_no_stack_of_strips():
    tifffile.imwrite('a.tif', np.tile(DEEP, (3, 4, 2)), **GREY)
    np.testing.assert_array_equal(load_image(Path('a.tif')), np.tile(RAMP, (3, 4, 1)))
    assert measure_image(Path('a.tif')).unread == 3


@pytest.mark.parametrize(('compression', 'portable'), [('lzw', True), ('zstd', False)])
def test_a_tiff_is_copied_only_in_a_compression_that_opencv_reads(compression, portable):
    tifffile.imwrite('a.tif', RAMP.astype(np.uint8), photometric='rgb', compression=compression)
    assert measure_image(Path('a.tif')).portable == portable


def test_each_file_of_an_ome_set_shows_its_own_plane():
    planes = ''.join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.tif">u{z}</UUID></TiffData>'
        for z in range(2)
    )
    sizes = 'SizeX="8" SizeY="8" SizeZ="2" SizeC="1" SizeT="1" DimensionOrder="XYZCT" Type="uint16"'
    for z in range(2):
        ome = f'<OME UUID="u{z}"><Image><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(f'{z}.tif', DEEP[..., z], description=ome, metadata=None)
    np.testing.assert_array_equal(load_image(Path('1.tif'))[..., 0], RAMP[..., 1])


@pytest.mark.parametrize(('name', 'codec'), [('a.png', 'png'), ('a.jp2', 'jpeg2k')])
def test_deep_colour_is_scaled_as_in_a_tiff(put, name, codec):
    content = getattr(imagecodecs, f'{codec}_encode')(DEEP)
    np.testing.assert_array_equal(load_image(put(name, content)), RAMP)


@pytest.mark.parametrize('gap', [np.nan, -9999, -3.4e38])
def test_heights_fill_the_range_whatever_marks_their_gaps(gap):
    tifffile.imwrite('a.tif', np.float32([[gap, 1200, 1206, 1230]]))
    assert load_image(Path('a.tif'))[0, :, 0].tolist() == [0, 0, 51, 255]


def test_the_clear_border_of_a_mosaic_is_white():
    tifffile.imwrite('a.tif', np.uint8([[[9, 9, 9, 255], [9, 9, 9, 0]]]), photometric='rgb')
    assert load_image(Path('a.tif'))[0, :, 0].tolist() == [9, 255]


@pytest.mark.parametrize('compression', [None, 'zstd'])
@pytest.mark.parametrize('values', [np.uint8([[0, 255]]), np.uint16([[0, 4095]])])
def test_a_scanners_tiff_in_which_zero_is_white_shows_so(values, compression):
    tifffile.imwrite('a.tif', values, photometric='miniswhite', compression=compression)
    assert load_image(Path('a.tif'))[0, :, 0].tolist() == [255, 0]


def test_a_tiff_is_refused_when_cut_or_past_the_limit(put, monkeypatch):
    tifffile.imwrite('a.tif', DEEP, photometric='rgb')
    for length in (6, 100, -20):
        with pytest.raises(InputError, match=r'cut.tif cannot be read'):
            measure_image(put('cut.tif', Path('a.tif').read_bytes()[:length]))
    monkeypatch.setattr('mmcompletr.formats.images.MAX_PIXELS', 63)
    with pytest.raises(InputError, match='more than the limit'):
        load_image(Path('a.tif'))


@pytest.mark.parametrize(('second', 'notes'), [((100, 50), 1), ((50, 25), 0)])
def test_a_stack_is_told_from_a_pyramid(put, coco, second, notes):
    first, more = PIL.Image.new('L', (100, 50)), [PIL.Image.new('L', second)]
    first.save(put('photos/a.tif', ''), save_all=True, append_images=more)
    labels = load_labels(put('a.json', coco(images=['a.tif'])), 'photos')
    assert ['only the first page' in note for note in labels.notes] == [True] * notes


def test_every_unreadable_image_of_a_folder_is_named(put, photo):
    photo('photos/a.jpg')
    put('photos/a.heic', 'the original of a.jpg')
    assert [(i.file_name, i.size) for i in unlabelled_images('photos').images] == [
        ('a.jpg', (100, 50))
    ]
    put('photos/b.jpg', 'x')
    put('photos/c.heic', 'x')
    with pytest.raises(InputError, match=r'(?s)2 problems.*b\.jpg.*c\.heic'):
        unlabelled_images('photos')


@pytest.mark.parametrize(
    ('suffix', 'kind'), [('jfif', 'JPEG'), ('avif', 'AVIF'), ('jp2', 'JPEG2000'), ('ppm', 'PPM')]
)
def test_photos_of_rarer_kinds_do_not_vanish(put, suffix, kind):
    PIL.Image.init()
    if kind not in PIL.Image.SAVE:
        pytest.skip(f'this Pillow has no {kind}')
    PIL.Image.new('RGB', (100, 50)).save(put(f'photos/a.{suffix}', ''), kind)
    (image,) = unlabelled_images('photos').images
    assert (image.size, load_image(image.path).shape) == ((100, 50), (50, 100, 3))


def test_a_palette_is_looked_up():
    PIL.Image.new('RGB', (1, 1), (255, 0, 0)).convert('P').save('a.png')
    assert load_image(Path('a.png')).tolist() == [[[255, 0, 0]]]


@pytest.mark.parametrize('function', [load_image, measure_image])
def test_unreadable_images_are_input_errors(put, photo, function, monkeypatch):
    whole = photo('a.jpg', (400, 400))
    for path in (put('cut.jpg', whole.read_bytes()[:2000]), put('text.jpg', 'x'), Path('gone.jpg')):
        with pytest.raises(InputError, match=path.name):
            function(path)
    monkeypatch.setattr(PIL.Image, 'MAX_IMAGE_PIXELS', 1000)
    with pytest.raises(InputError, match='more than the limit'):
        function(whole)


@pytest.fixture
def folder(put):
    names = 'IMG_1.jpg 1a2b3c4d-IMG_1.jpg a/001.jpg b/001.jpg a/Bu\u0308ro.JPG 9f8e7d6c-only.png'
    for name in [
        *names.split(),
        'x y.png',
        'IMG (2).jpg',
        'twice.jpg',
        'twice.png',
        '20240101-cam.jpg',
        'b/x y.png',
    ]:
        put(f'photos/{name}', '')
    return ImageFolder(Path('photos'))


@pytest.mark.parametrize(
    ('name', 'file'),
    [
        ('IMG_1.jpg', 'IMG_1.jpg'),
        ('/data/upload/3/1a2b3c4d-IMG_1.jpg', '1a2b3c4d-IMG_1.jpg'),
        ('/data/upload/3/12345678-twice.png', 'twice.png'),
        ('images/12345678-Büro.jpg', 'a/Bu\u0308ro.JPG'),
        ('cam.jpg', '20240101-cam.jpg'),
        ('only.png', '9f8e7d6c-only.png'),
        ('b/001.jpg', 'b/001.jpg'),
        ('b\\001.jpg', 'b/001.jpg'),
        ('photos/a/001.jpg', 'a/001.jpg'),
        ('C:\\Users\\me\\b\\001.jpg', 'b/001.jpg'),
        ('/data/local-files/?d=orchard/a/001.jpg', 'a/001.jpg'),
        ('s3://bucket/b/x%20y.png?signature=1', 'b/x y.png'),
        ('b\u00fcro.jpg', 'a/Bu\u0308ro.JPG'),
        ('x y', 'x y.png'),
        ('images/5e6f7a8b__B%C3%BCro.jpg', 'a/Bu\u0308ro.JPG'),
        ('/data/upload/3/5e6f7a8b-IMG_2.jpg', 'IMG (2).jpg'),
        ('https://x.example/get?file=b%2F001.jpg', 'b/001.jpg'),
    ],
)
def test_a_name_finds_its_file(folder, name, file):
    assert str(folder.find(name)) == file


@pytest.mark.parametrize(
    ('name', 'message'),
    [
        ('001.jpg', 'several files could be meant .a/001.jpg, b/001.jpg'),
        ('twice', 'several files'),
        ('c/Büro.jpg', 'missing'),
        ('20240102-cam.jpg', 'missing'),
        ('only.jpg', 'missing'),
        ('x_y.png', 'missing'),
        ('x' * 5000, 'missing'),
    ],
    ids=range(7),
)
def test_a_doubtful_name_is_an_error(folder, name, message):
    with pytest.raises(InputError, match=message):
        folder.find(name)


def test_two_uploads_may_not_share_one_file(put, photo, coco):
    photo('photos/a.jpg')
    with pytest.raises(InputError, match='two names lead to one file'):
        load_labels(put('a.json', coco(images=['1a2b3c4d-a.jpg', '9f8e7d6c-a.jpg'])), 'photos')


def test_a_size_that_ignores_the_orientation_is_reported(put, photo, coco):
    photo('photos/a.jpg', (100, 50), orientation=6)
    low = [30, 80, 15, 15]
    with pytest.raises(InputError, match=r'EXIF orientation \(100 x 50 here, 50 x 100'):
        load_labels(put('a.json', coco(low)), 'photos')
    labels = load_labels(put('b.json', coco(low, info={'contributor': 'Label Studio'})), 'photos')
    assert (labels.images[0].size, labels.boxes.xywh.tolist()) == ((50, 100), [low])
    assert any('the displayed size is used' in note for note in labels.notes)


def test_a_half_turn_is_mentioned_although_the_sizes_agree(put, photo, coco):
    photo('photos/a.jpg', orientation=3)
    assert 'taken as displayed: 1' in load_labels(put('a.json', coco()), 'photos').notes[0]
