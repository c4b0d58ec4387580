"""Folders and zip files, and which labels they are taken to hold."""

import shutil
import struct
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo
from zlib import crc32

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.formats.loading import load_labels

BOX = [10, 5, 20, 30]
FOUND = [('a.jpg', 'pear', *BOX)]
VOC = """<annotation><filename>a.jpg</filename><object><name>pear</name><bndbox>
<xmin>10</xmin><ymin>5</ymin><xmax>30</xmax><ymax>35</ymax></bndbox></object></annotation>"""
CLUTTER = {
    'classes.txt': 'pear',
    'data.yaml': 'names: [pear]',
    'README.txt': 'Drawn in May',
    'results.csv': 'epoch,loss\n1,0.5',
    'package.json': {'name': 'orchard'},
    'interface.xml': '<View/>',
    'sizes.xlsx': 'x',
    'old.zip': 'x',
}


@pytest.fixture(params=['coco', 'voc', 'yolo', 'csv', 'labelme'])
def dataset(request, put, photo, coco):
    shape = {'label': 'pear', 'points': [[10, 5], [30, 35]], 'shape_type': 'rectangle'}
    name, content = {
        'coco': ('labels.json', coco(BOX)),
        'voc': ('a.xml', VOC),
        'yolo': ('a.txt', '0 0.2 0.4 0.2 0.6'),
        'csv': ('labels.csv', 'image,class,x,y,w,h\na.jpg,pear,10,5,20,30'),
        'labelme': ('a.json', {'shapes': [shape], 'imagePath': 'a.jpg'}),
    }[request.param]
    for other in {name: content, **CLUTTER}.items():
        put(f'set/{other[0]}', other[1])
    return photo('set/a.jpg').parent


def test_other_files_in_a_folder_do_not_hide_its_labels(dataset, rows):
    labels = load_labels(dataset)
    assert (rows(labels), labels.images[0].path) == (FOUND, Path('set/a.jpg'))


def test_a_trainers_yaml_stands_for_the_labels_beside_it(dataset, rows):
    assert rows(load_labels(dataset / 'data.yaml')) == FOUND


def test_text_files_of_another_format_do_not_pass_for_an_unlabelled_dataset(put, photo):
    put('set/_annotations.txt', 'a.jpg 1,2,3,4,0')
    with pytest.raises(InputError, match=r'_annotations.txt is no YOLO label file'):
        load_labels(photo('set/a.jpg').parent)


@pytest.mark.parametrize('inside', [{'root_dir': 'set'}, {'root_dir': '.', 'base_dir': 'set'}])
def test_a_zip_is_read_as_its_folder_and_is_never_overwritten(dataset, rows, cli, inside):
    shutil.make_archive('export', 'zip', **inside)
    labels = load_labels('export.zip')
    assert rows(labels) == FOUND
    assert labels.images[0].path.read_bytes() == Path('set/a.jpg').read_bytes()
    assert rows(load_labels(dataset, 'export.zip')) == FOUND
    assert 'would overwrite the input' in cli('convert export.zip --to coco --out export.zip')[1]


def test_an_ambiguous_folder_names_the_candidates(put, photo, coco, rows):
    photo('set/a.jpg')
    put('set/ann.json', coco(BOX))
    put('set/bo.json', coco(BOX))
    with pytest.raises(InputError, match=r'several label files \(ann.json, bo.json\)'):
        load_labels('set')
    put('set/a.xml', VOC)
    with pytest.raises(InputError, match=r'voc in a.xml; coco in ann.json, bo.json'):
        load_labels('set')
    assert rows(load_labels('set', format='voc')) == FOUND


def test_our_own_result_beside_the_labels_is_no_rival(put, cli, rows):
    put('set/a.xml', VOC)
    cli('convert set --to coco --out set/converted.json')
    assert rows(load_labels('set')) == FOUND


def test_images_that_nobody_asked_for_do_not_refuse_the_labels(put, photo, coco, rows):
    photo('set/logo.png')
    labels = load_labels(put('set/labels.json', coco(BOX)).parent)
    assert rows(labels) == FOUND
    assert 'images beside the labels are not used' in labels.notes[0]


def zipped(members):
    with ZipFile('export.zip', 'w', ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path('export.zip')


def test_a_fault_in_a_zip_is_placed_in_the_zip():
    with pytest.raises(InputError, match=r'^export.zip.voc.a.xml, object 1: <xmin>'):
        load_labels(zipped({'voc\\a.xml': VOC.replace('10', 'ten'), '__MACOSX/voc/._a.xml': 'x'}))


@pytest.mark.parametrize('name', ['../a.xml', '/a.xml', 'x\\..\\..\\a.xml', 'C:\\a.xml'])
def test_no_path_may_lead_out_of_a_zip(name):
    with pytest.raises(InputError, match='leads outside'):
        load_labels(zipped({name: VOC}))


def test_a_zip_that_grows_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr('mmcompletr.formats.archives.SMALL_BYTES', 1000)
    with pytest.raises(InputError, match='past the limit'):
        load_labels(zipped({'a.xml': ' ' * 1_000_000}))


def test_a_broken_download_is_named(put):
    with pytest.raises(InputError, match=r'cut.zip cannot be unpacked'):
        load_labels(put('cut.zip', zipped({'a.xml': VOC}).read_bytes()[:-30]))


@pytest.mark.parametrize(
    ('name', 'encoding'),
    [('Bäume', 'cp437'), ('梨园', 'utf-8'), ('梨园', 'gbk'), ('Груша', 'cp866')],
)
def test_names_that_a_zip_does_not_declare_are_read_or_refused(put, photo, name, encoding):
    raw, files = name.encode(encoding), {'.xml': VOC, '.jpg': photo('a.jpg').read_bytes()}
    plain = zipped({'Q' * len(raw) + suffix: content for suffix, content in files.items()})
    put(plain, plain.read_bytes().replace(b'Q' * len(raw), raw))
    if encoding in ('gbk', 'cp866'):
        with pytest.raises(InputError, match='how its names are encoded'):
            load_labels(plain)
    else:
        assert load_labels(plain).images[0].file_name == f'{name}.jpg'


def test_a_name_that_a_zip_repeats_in_utf8_is_read(put):
    old, new, member = '梨园'.encode('gbk'), '梨园.xml'.encode(), ZipInfo('QQQQ.xml')
    member.extra = struct.pack('<HHBI', 0x7075, len(new) + 5, 1, crc32(old + b'.xml')) + new
    plain = zipped({member: VOC})
    put(plain, plain.read_bytes().replace(b'QQQQ', old))
    assert load_labels(plain).sources[1].name == '梨园.xml'
