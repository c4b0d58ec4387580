import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmcompletr import formats
from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.formats.coco import to_dict
from mmcompletr.formats.loading import load_labels

BOX = [10, 5, 20, 30]


def test_classes_come_from_the_data_and_nothing_optional_is_required(put, coco, rows):
    assert rows(load_labels(put('a.json', coco(BOX)))) == [('a.jpg', 'pear', *BOX)]


def test_pycocotools_scores_our_output_as_perfect_although_its_id_was_0(put, coco):
    formats.write(load_labels(put('a.json', coco({'bbox': BOX, 'id': 0}))), Path('out.json'))
    truth = COCO('out.json')
    assert {'area': 600, 'iscrowd': 0}.items() <= truth.anns[1].items()
    assert 'info' in truth.dataset
    evaluation = COCOeval(truth, truth.loadRes(truth.dataset['annotations']), 'bbox')
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_what_we_do_not_use_survives(put, coco):
    box = {
        'id': 77,
        'image_id': 42,
        'category_id': 5,
        'bbox': [0.1, 0.2, 1 / 3, 20.000000000000004],
        'area': 3.5,
        'iscrowd': 1,
        'segmentation': {'counts': 'abc', 'size': [50, 100]},
        'attributes': {'ripe': True},
        'keypoints': [1, 2, 2],
    }
    source = coco(
        box,
        images=[{'id': 7, 'file_name': 'x\\a.jpg'}, {'id': 42, 'file_name': 'b.jpg', 'license': 3}],
        categories=[{'id': 5, 'name': 'pear', 'supercategory': 'fruit'}],
        licenses=[{'id': 3}],
        info={'year': 2020},
    )
    written = to_dict(load_labels(put('a.json', source)))
    assert written == {
        **source,
        'info': {'year': 2020, 'mmcompletr_format': 1},
        'annotations': [{**box, 'score': 1, 'attributes': {'ripe': True, 'origin': 'drawn'}}],
    }


def test_new_boxes_get_fresh_ids_beside_the_drawn_ones(put, coco):
    labels = load_labels(put('a.json', coco({'bbox': BOX, 'id': 9}, {'bbox': BOX, 'id': 9})))
    found = Boxes.of([BOX], score=0.25, origin=Origin.COMPLETED)
    written = to_dict(labels.replace(boxes=Boxes.concatenate([found, labels.boxes])))
    assert [(a['id'], a['score'], a['attributes']['origin']) for a in written['annotations']] == [
        (10, 0.25, 'completed'),
        (9, 1, 'drawn'),
        (11, 1, 'drawn'),
    ]
    assert 'duplicate annotation id' in labels.notes[0]


@pytest.mark.parametrize('parent', ['fruit', 'pear'])
def test_roboflows_unused_parent_is_no_class(put, coco, parent):
    categories = [
        {'id': 0, 'name': parent, 'supercategory': 'none'},
        {'id': 1, 'name': 'pear', 'supercategory': parent},
    ]
    labels = load_labels(
        put('train/_annotations.coco.json', coco(BOX, categories=categories)).parent
    )
    assert [(c.id, c.name) for c in labels.categories] == [(1, 'pear')]


@pytest.mark.parametrize(('used', 'parent'), [(0, 'fig'), (1, 'none')])
def test_a_real_category_0_stays_and_is_written_from_1(put, coco, used, parent):
    categories = [{'id': 0, 'name': 'fig'}, {'id': 1, 'name': 'pear', 'supercategory': parent}]
    labels = load_labels(
        put('a.json', coco({'bbox': BOX, 'category_id': used}, categories=categories))
    )
    (note,) = formats.write(labels, Path('out.json'))
    written = json.loads(Path('out.json').read_text())
    assert [(c['id'], c['name']) for c in written['categories']] == [(1, 'fig'), (2, 'pear')]
    assert written['annotations'][0]['category_id'] == used + 1
    assert 'raised by 1' in note


def test_an_image_without_boxes_is_complete_only_if_it_says_so(put, coco):
    images = ['a.jpg', {'file_name': 'b.jpg', 'complete': True}]
    labels = load_labels(put('a.json', coco(images=images)))
    assert [image.complete for image in labels.images] == [False, True]


def test_an_ignored_box_is_treated_as_a_crowd_and_written_as_it_came(put, coco):
    labels = load_labels(
        put('a.json', coco({'bbox': BOX, 'ignore': 1}, {'bbox': BOX, 'ignore': 0}))
    )
    assert labels.boxes.crowd.tolist() == [True, False]
    assert [(a['ignore'], a['iscrowd']) for a in to_dict(labels)['annotations']] == [(1, 0), (0, 0)]


@pytest.mark.parametrize(
    ('attributes', 'crowd'),
    [({'occluded': False}, False), ({'occluded': False, 'is_crowd': True}, True), ({}, True)],
)
def test_cvats_mask_is_one_object_and_cocos_is_a_crowd(put, coco, attributes, crowd):
    mask = {'segmentation': {'counts': [5000], 'size': [50, 100]}, 'iscrowd': 1}
    labels = load_labels(put('a.json', coco({'bbox': BOX, **mask, 'attributes': attributes})))
    assert labels.boxes.crowd.tolist() == [crowd]
    assert load_labels(put('b.json', to_dict(labels))).boxes.crowd.tolist() == [crowd]


def test_polygons_and_cvats_rotation_become_enclosing_boxes_once(put, coco):
    turned = {'bbox': [40, 20, 20, 10], 'attributes': {'rotation': 90}}
    outline = {'segmentation': [[1, 2, 9, 2, 5, 7], [20, 3, 21, 4, 20, 4]]}
    labels = load_labels(put('a.json', coco(turned, outline)))
    assert labels.boxes.xywh.tolist() == [[45, 15, 10, 20], [1, 2, 20, 5]]
    assert labels.notes[0].endswith('enclosing box: 1.')
    np.testing.assert_array_equal(
        load_labels(put('b.json', to_dict(labels))).boxes.xywh, labels.boxes.xywh
    )


def test_label_studios_entry_for_each_annotator_is_one_image(put, coco):
    boxes = [{'bbox': BOX, 'image_id': i, 'annotator': f'{i}@example.org'} for i in (1, 2)]
    labels = load_labels(put('result.json', coco(*boxes, images=['a.jpg', 'a.jpg'])))
    assert (len(labels.images), labels.boxes.annotator.tolist()) == (1, [0, 1])
    assert '@' not in json.dumps(to_dict(labels))


def test_an_export_that_lost_its_authors_keeps_the_answers_apart_and_says_so(put, coco):
    boxes = [{'bbox': BOX, 'image_id': i} for i in (1, 2)]
    labels = load_labels(put('result.json', coco(*boxes, images=['a.jpg', 'a.jpg'])))
    assert labels.annotators == ('#1', '#2')
    assert 'without authors' in labels.notes[0]


def test_the_users_own_origin_attribute_is_not_lost(put, coco):
    labels = load_labels(put('a.json', coco({'bbox': BOX, 'attributes': {'origin': 'Spain'}})))
    (written,) = to_dict(labels)['annotations']
    assert written['attributes'] == {'original_origin': 'Spain', 'origin': 'drawn'}


@pytest.mark.parametrize('encoding', ['utf-8-sig', 'utf-16'])
def test_numbers_as_strings_and_a_byte_order_mark(put, coco, encoding):
    box = {'id': '1', 'image_id': '1', 'category_id': 1.0, 'iscrowd': '0', 'area': '600'}
    typed = coco(
        {**box, 'bbox': list(map(str, BOX))}, images=[{'file_name': 'a.jpg', 'width': '100'}]
    )
    labels = load_labels(put('a.json', json.dumps(typed).encode(encoding)))
    assert to_dict(labels) == to_dict(load_labels(put('b.json', coco(BOX))))


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('{"images": [],}', 'a.json: not valid JSON.*line 1'),
        ('{"images": ' + '[' * 200_000, 'nested too deeply'),
        ('{"annotations": []}', 'needs "images" and "categories"'),
        ('{"images": [], "categories": []}', 'lists no images'),
        ('[{"image_id": 7, "bbox": [1, 2, 3, 4]}]', 'bare list of COCO results'),
        ('', 'is empty'),
    ],
    ids=range(6),
)
def test_unusable_files_name_the_cause(put, content, message):
    with pytest.raises(InputError, match=message):
        load_labels(put('a.json', content))


def test_a_file_past_the_size_limit_is_refused_unread(put, coco, monkeypatch):
    monkeypatch.setattr('mmcompletr.formats.files.MAX_FILE_BYTES', 10)
    with pytest.raises(InputError, match='larger than the limit'):
        load_labels(put('a.json', coco(BOX)))
