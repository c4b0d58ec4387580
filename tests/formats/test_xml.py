"""Pascal VOC and CVAT."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.formats.loading import load_labels

OBJECT = """<object><name>pëar</name><difficult>1</difficult>
  <part><name>stalk</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
  <bndbox><xmin>0</xmin><ymin> 5 </ymin><xmax>20.5</xmax><ymax>35</ymax></bndbox></object>"""
VOC = f"""<annotation><filename>a.jpg</filename>
  <size><width>100</width><height>50</height></size>{OBJECT}</annotation>"""
CVAT = """<annotations><version>1.1</version>
  <meta><job><labels><label><name>pear</name></label><label><name>fig</name></label></labels></job></meta>
  <image id="0" name="day 1/a.jpg" width="100" height="50">
    <box label="fig" xtl="40" ytl="20" xbr="60" ybr="30" rotation="90.00" occluded="1">
      <attribute name="ripe">true</attribute></box>
    <polygon label="pear" points="1,2;9,2;5,7"/>
    <ellipse label="pear" cx="50" cy="25" rx="10" ry="5" rotation="90"/>
    <mask label="pear" rle="0, 12" left="3" top="4" width="4" height="3"/>
    <points label="pear" points="1,2"/><tag label="fig"/>
  </image>
  <image id="1" name="b.jpg" width="100" height="50"/></annotations>"""


@pytest.mark.parametrize(
    'content',
    [
        VOC,
        '\ufeff' + VOC.replace('\n', '\r\n'),
        '\n<?xml version="1.0"?>' + VOC,
        ('<?xml version="1.0" encoding="latin-1"?>' + VOC).encode('latin-1'),
        VOC.encode('utf-16'),
        '<?xml version="1.0" encoding="utf-16"?>' + VOC,
        VOC.replace('xmin', 'XMin').replace('object', 'Object'),
        VOC.replace('<annotation>', '<annotation xmlns="urn:voc">'),
        VOC.replace('>100<', '>0<'),
    ],
    ids=range(9),
)
def test_every_way_to_save_voc_gives_the_same_box(put, rows, content):
    put('voc/Annotations/a.xml', content)
    assert rows(load_labels('voc')) == [('a.jpg', 'pëar', 0, 5, 20.5, 30)]


@pytest.mark.parametrize(
    ('declared', 'real', 'name'),
    [
        ('gb2312', 'gbk', '蘋果'),
        ('Shift_JIS', 'cp932', '梨①'),
        ('Big5', 'big5', '梨'),
        ('euc-kr', 'cp949', '배똠'),
        ('ISO-8859-1', 'cp1252', 'œil'),
    ],
)
def test_a_declared_encoding_counts_and_an_undeclared_one_is_named(put, declared, real, name):
    content = VOC.replace('pëar', name).encode(real)
    declaration = f"<?xml version='1.0' encoding='{declared}'?>".encode()
    assert load_labels(put('a.xml', declaration + content)).class_names == (name,)
    with pytest.raises(InputError, match='line 2: the encoding is not UTF-8'):
        load_labels(put('a.xml', content))


def test_every_box_of_an_object_is_read_and_its_parts_are_counted(put):
    second = '<bndbox><xmin>50</xmin><ymin>5</ymin><xmax>60</xmax><ymax>9</ymax></bndbox></object>'
    labels = load_labels(put('a.xml', VOC.replace('</object>', second)))
    assert labels.boxes.xywh.tolist() == [[0, 5, 20.5, 30], [50, 5, 10, 4]]
    assert labels.notes == ('a.xml: Boxes of parts, such as heads, left out: 1.',)


def test_the_boxes_of_an_object_may_each_have_a_name_but_share_no_bndbox(put):
    corners = '<xmin>50</xmin><ymin>5</ymin><xmax>60</xmax><ymax>9</ymax></bndbox></object>'
    labels = load_labels(
        put('a.xml', VOC.replace('</object>', f'<name>fig</name><bndbox>{corners}'))
    )
    assert [labels.class_names[label] for label in labels.boxes.label] == ['pëar', 'fig']
    with pytest.raises(InputError, match='<xmin> is repeated'):
        load_labels(put('a.xml', VOC.replace('</bndbox></object>', corners)))


def test_voc_trusts_the_files_name_and_keeps_three_kinds_of_image_apart(put, photo):
    for name in ('a', 'renamed', 'empty'):
        photo(f'photos/{name}.jpg')
    put('voc/renamed.xml', VOC)
    put('voc/empty.xml', VOC.replace(OBJECT, ''))
    labels = load_labels('voc', 'photos')
    assert labels.images[labels.boxes.image[0]].file_name == 'renamed.jpg'
    states = {image.file_name: image.complete for image in labels.images}
    assert states == {'renamed.jpg': False, 'empty.jpg': True, 'a.jpg': False}


def test_voc_is_written_as_it_was_read(put):
    formats.write(load_labels(put('a.xml', VOC)), Path('out'), 'voc')
    (written,) = ElementTree.parse('out/Annotations/a.xml').iterfind('object')
    assert [corner.text for corner in written.find('bndbox')] == ['0', '5', '20.5', '35']
    assert written.findtext('difficult') == '1'


def test_every_faulty_voc_file_is_listed(put):
    put('voc/a.xml', VOC.replace('20.5', '20,5'))
    put('voc/b.xml', VOC[:-5])
    put('voc/c.xml', VOC)
    with pytest.raises(InputError) as raised:
        load_labels('voc')
    assert "a.xml, object 1: <xmax> must be a number (found '20,5')" in str(raised.value)
    assert 'b.xml: not valid XML' in str(raised.value)
    assert 'c.xml: the image is labelled twice' in str(raised.value)


def test_cvats_shapes_become_boxes_and_the_rest_is_counted(put, rows):
    labels = load_labels(put('annotations.xml', CVAT))
    assert [row[1:] for row in rows(labels)] == [
        ('fig', 45, 15, 10, 20),
        ('pear', 1, 2, 8, 5),
        ('pear', 45, 15, 10, 20),
        ('pear', 3, 4, 4, 3),
    ]
    assert labels.class_names == ('pear', 'fig')
    assert [note.rpartition(' ')[2] for note in labels.notes] == ['2.', '2.', '2.']
    assert not labels.images[1].complete


def test_cvat_gets_its_names_back_and_every_attribute_declared(put, photo):
    photo('photos/a.jpg')
    photo('photos/b.jpg')
    formats.write(load_labels(put('annotations.xml', CVAT), 'photos'), Path('out.xml'), 'cvat')
    root = ElementTree.parse('out.xml')
    assert [image.get('name') for image in root.iter('image')] == ['day 1/a.jpg', 'b.jpg']
    used = {attribute.get('name') for attribute in root.iterfind('image/box/attribute')}
    assert {'ripe', 'origin', 'score'} <= used
    for label in root.iter('label'):
        assert {name.text for name in label.iterfind('attributes/attribute/name')} == used
    assert root.find('image/box').get('occluded') == '1'


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('<annotations><track id="0"/></annotations>', 'video tracks'),
        ('<!DOCTYPE a [<!ENTITY e "x">]><annotations>&e;</annotations>', 'declares entities'),
        ('<svg/>', 'the root is <svg>'),
    ],
)
def test_other_xml_is_refused(put, content, message):
    with pytest.raises(InputError, match=message):
        load_labels(put('a.xml', content))
