import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.completion.review import apply_review, keep_review
from mmcompletr.fusion import build_aggregator
from mmcompletr.report import write_report

expect = pytest.importorskip('playwright.sync_api', reason='needs `pip install playwright`').expect


def open_first_image(page, report):
    page.goto(report.as_uri())
    page.locator('.card').first.click()
    expect(page.locator('#complete')).to_be_enabled()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page, path):
    with page.expect_download() as download:
        page.click('#save')
    download.value.save_as(path)
    return path


def on_screen(page, x, y):
    """Where a point of the 400 x 300 image is while all of it is shown."""
    stage = page.locator('#stage').bounding_box()
    scale = 0.97 * min(stage['width'] / 400, stage['height'] / 300)
    middle = stage['x'] + stage['width'] / 2, stage['y'] + stage['height'] / 2
    return middle[0] + (x - 200) * scale, middle[1] + (y - 150) * scale


def test_the_slider_moves_all_thresholds_or_one(page, completion, out):
    page.goto(write_report(out, completion=completion).as_uri())
    expect(page.locator('.card .name')).to_have_text(['doubtful.png', 'sure.png'])
    total, on_cards = page.locator('#kept-count'), page.locator('.counts .kept')
    expect(total).to_have_text('4')
    expect(on_cards).to_have_text(['3', '1'])

    page.fill('#threshold', '0.45')
    expect(total).to_have_text('5')
    expect(on_cards).to_have_text(['4', '1'])
    expect(page.locator('#threshold-value')).to_have_text('--threshold 0.45')

    page.click('#reset')
    page.select_option('#class-filter', label='fig')
    expect(page.locator('.card')).to_have_count(1)
    page.fill('#threshold', '0.95')
    page.select_option('#class-filter', label='All classes')
    expect(total).to_have_text('3')
    expect(on_cards).to_have_text(['2', '1'])


def test_decisions_survive_a_reload_and_bind_the_next_two_runs(page, completion, out, tmp_path):
    def run_again(review):
        reviewed = apply_review(completion.given, review)
        found = completion.found
        found = found[reviewed.may_add(found)]
        again = replace(completion, given=reviewed.labels, found=found)
        return again, write_report(out, completion=again, reviewed=reviewed)

    open_first_image(page, write_report(out, completion=completion))
    press(page, 'ArrowDown')
    expect(page.locator('#selection')).to_have_text('Added: pear 0.52')
    page.click('#reject')
    expect(page.locator('#selection')).to_have_text('Left out: pear 0.45')
    page.click('#accept')
    page.reload()
    expect(page.locator('#decided')).to_have_text('1 accepted · 1 rejected · 0 complete')
    expect(page.locator('#saved')).to_have_text('Not saved yet')

    second, report = run_again(save(page, tmp_path / 'first.json'))
    assert second.given.boxes.xywh[:, 0].tolist() == [20, 220]
    assert second.found.score.tolist() == [0.99, 0.7, 0.9]

    open_first_image(page, report)
    expect(page.locator('#decided')).to_have_text('1 accepted · 1 rejected · 0 complete')
    press(page, 'ArrowRight')
    expect(page.locator('#image-name')).to_have_text('sure.png')
    page.check('#complete')
    third, _ = run_again(save(page, tmp_path / 'second.json'))
    assert [image.complete for image in third.given.images] == [True, False]
    assert np.bincount(third.given.boxes.image).tolist() == [1, 2]
    assert third.found.score.tolist() == [0.7, 0.9]


def test_an_earlier_decision_can_be_withdrawn(page, completion, out, tmp_path):
    open_first_image(page, write_report(out, completion=completion))
    page.mouse.click(*on_screen(page, 50, 50))
    expect(page.locator('#selection')).to_have_text('Drawn: pear')
    press(page, 'r')
    reviewed = apply_review(completion.given, save(page, tmp_path / 'first.json'), run=out)
    keep_review(reviewed, out)
    assert not len(reviewed.labels.boxes)

    second = replace(completion, given=reviewed.labels)
    open_first_image(page, write_report(out, completion=second, reviewed=reviewed))
    page.mouse.click(*on_screen(page, 50, 50))
    expect(page.locator('#selection')).to_have_text('Rejected: pear')
    press(page, 'u')
    reviewed = apply_review(completion.given, save(page, tmp_path / 'second.json'), run=out)
    assert (len(reviewed.labels.boxes), len(reviewed.rejected)) == (1, 0)


def test_drawing_relabelling_undoing_and_closing_a_class(page, completion, out, tmp_path):
    open_first_image(page, write_report(out, completion=completion))
    page.keyboard.down('Shift')
    page.mouse.move(*on_screen(page, 380, 280))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 300, 220))
    page.mouse.up()
    page.keyboard.up('Shift')
    page.mouse.click(*on_screen(page, 50, 150))
    press(page, 'r z 2 Shift+C')

    reviewed = apply_review(completion.given, save(page, tmp_path / 'review.json'))
    boxes = reviewed.labels.boxes
    assert boxes.label.tolist() == [0, 0, 1, 1]
    expected = [[20, 20, 60, 60], [300, 220, 80, 60], [20, 120, 60, 60], [170, 120, 60, 60]]
    np.testing.assert_allclose(boxes.xywh, expected, atol=1)
    assert reviewed.rejected.xywh.tolist() == [[20, 120, 60, 60]]
    assert reviewed.complete_classes.tolist() == [[False, False], [False, True]]


def test_the_wheel_zooms_about_the_pointer(page, completion, out):
    open_first_image(page, write_report(out, completion=completion))
    beside_the_fig = on_screen(page, 240, 150)
    page.mouse.click(*beside_the_fig)
    expect(page.locator('#selection')).to_have_text(re.compile('Click a box'))
    page.mouse.move(*on_screen(page, 200, 150))
    page.mouse.wheel(0, -500)
    page.mouse.click(*beside_the_fig)
    expect(page.locator('#selection')).to_have_text('Added: fig 0.90')


def test_names_stay_text(page, completion, out, tmp_path):
    name = '<script>document.title="x"</script><img src=x onerror=document.title="x"><!--&amp;'
    given = completion.given.replace(
        images=(completion.given.images[0], replace(completion.given.images[1], file_name=name)),
        categories=(Category(1, name), Category(2, '__proto__')),
        notes=(name,),
    )
    open_first_image(page, write_report(out, completion=replace(completion, given=given)))
    press(page, 'ArrowDown')
    for place in (
        '#classes tbody th',
        '#notes li',
        '.name',
        '#image-name',
        '#box-class option',
        '#selection',
    ):
        expect(page.locator(place).first).to_contain_text(name)
    assert page.title() == 'out · mmcompletr'
    assert page.locator('script:not([src]), img[onerror]').count() == 2

    press(page, 'r Shift+C')
    page.mouse.click(*on_screen(page, 200, 150))
    press(page, 'Shift+C')
    reviewed = apply_review(given, save(page, tmp_path / 'review.json'))
    assert reviewed.rejected.xywh.tolist() == [[120.13, 20, 60, 60]]
    assert reviewed.complete_classes[1].all()


def test_it_opens_after_the_folder_has_moved_and_the_images_are_gone(page, completion, out):
    write_report(out, completion=completion)
    for image in completion.given.images:
        image.path.unlink()
    page.goto((shutil.move(out, out.with_name('moved #1')) / 'report.html').as_uri())
    expect(page.locator('.card img').first).to_have_js_property('naturalWidth', 400)
    expect(page.locator('.counts .drawn')).to_have_text('1')


def test_only_what_is_in_sight_is_loaded(page, completion, out):
    images = tuple(Image(i, f'{i}.jpg', 400, 300) for i in range(1000))
    given = Annotations(images, completion.given.categories, Boxes.of([0, 0, 9, 9], image=999))
    page.goto(write_report(out, completion=replace(completion, given=given)).as_uri())
    expect(page.locator('.counts .kept')).to_have_text(['3', '1'])
    assert page.locator('.card').count() < 100
    assert page.locator('script[src]').count() < 4
    page.locator('#more').scroll_into_view_if_needed()
    expect(page.locator('.card').nth(47)).to_be_attached()
    page.fill('#search', '999')
    expect(page.locator('.counts .drawn')).to_have_text('1')


def test_a_crowd_without_images_shows_each_annotators_confusion(page, consensus, out):
    page.goto(write_report(out, consensus=consensus).as_uri())
    expect(page.locator('#annotators tbody th')).to_have_text(['Ann', '<script>Bob'])
    page.click('#annotators tbody tr:last-child')
    expect(page.locator('#confusion td')).to_have_text(['', '1', '', '', '', '1', '1', '', ''])
    expect(page.locator('.counts .kept')).to_have_text('2')


def test_a_completed_crowd_and_labels_without_boxes_open(page, completion, consensus, out):
    of_crowd = replace(completion, given=consensus.fused, found=completion.found[:1])
    page.goto(write_report(out, completion=of_crowd, consensus=consensus).as_uri())
    expect(page.locator('.counts span')).to_have_class(['given', 'kept'])
    empty = Annotations(consensus.labels.images, (), Boxes.of())
    open_first_image(page, write_report(out, consensus=build_aggregator('bdc').fuse(empty)))
    expect(page.locator('#kept-count')).to_have_text('0')
