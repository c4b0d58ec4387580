"""What the page shows and does by itself."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.fusion import build_aggregator
from mmcompletr.web import write_report
from tests.pages import (
    Stage,
    confirm,
    expect_all_in_reach,
    expect_photo,
    next_frame,
    press,
    press_at_once,
)
from tests.report.person import events_in, open_first_photo, save


@pytest.fixture
def report(out, completion):
    return write_report(out, completion=completion)


@pytest.fixture
def crowded(out, completion):
    """Sixty doubtful pears."""
    xywh = [[x, y, 30, 30] for x in range(0, 400, 40) for y in range(0, 240, 40)]
    scores = np.linspace(0.51, 0.9, 60)
    found = Boxes.of(xywh, score=scores, origin=Origin.COMPLETED)
    return write_report(out, completion=replace(completion, found=found))


def test_the_slider_keeps_the_classes_apart_and_can_be_undone(page, report):
    page.goto(report.as_uri())
    expect(page.locator('.card .name')).to_have_text(['doubtful.png', 'sure.png'])
    total, on_cards = page.locator('#kept-count'), page.locator('.counts .kept')
    thresholds = page.locator('#threshold-value')
    expect(total).to_have_text('4')
    expect(on_cards).to_have_text(['3', '1'])
    press(page, '[')
    expect(thresholds).to_have_text('thresholds 0.49 to 0.59')
    page.fill('#threshold', '0.26')
    expect(thresholds).to_have_text('thresholds 0.25 to 0.30')
    expect(total).to_have_text('5')
    expect(on_cards).to_have_text(['4', '1'])
    page.click('#reset')
    expect(thresholds).to_have_text('thresholds 0.50 to 0.60')
    press(page, 'z z')
    expect(thresholds).to_have_text('thresholds 0.49 to 0.59')


def test_the_class_filter_and_the_grid_follow_the_slider(page, completion, out):
    images = (*completion.given.images, *(Image(i, f'{i}.jpg', 400, 300) for i in range(3, 200)))
    faint = Boxes.of([0, 0, 9, 9], image=[150], label=1, score=0.02)
    given, found = completion.given.replace(images=images), [completion.found, faint]
    scene = replace(completion, given=given, found=Boxes.concatenate(found))
    page.goto(write_report(out, completion=scene).as_uri())
    page.select_option('#class-filter', 'fig')
    expect(page.locator('.card .name')).to_have_text(['doubtful.png'])
    page.fill('#threshold', '0.01')
    expect(page.locator('.card .name')).to_have_text(['doubtful.png', '151.jpg'])

    page.select_option('#class-filter', 'pear')
    page.click('[data-view=boxes]')
    expect(page.locator('.tile .crop')).to_have_text(['given', '0.52', '0.70', '0.99'])
    page.fill('#threshold', '0.4')
    expect(page.locator('.tile .crop')).to_have_text(['given', '0.52', '0.45', '0.70', '0.99'])


def test_undo_in_the_grid_takes_back_one_mark_and_then_one_page(page, crowded):
    page.set_viewport_size({'width': 1400, 'height': 1000})
    page.goto(crowded.as_uri())
    page.click('[data-view=questions]')
    crops, decided = page.locator('.tile .crop'), page.locator('#decided')
    crops.first.click()
    confirm(page)
    expect(decided).to_have_text('1 deleted · 23 accepted')
    expect(crops.first).to_have_text('0.67')
    crops.first.click()
    expect(decided).to_have_text('2 deleted · 23 accepted')
    press(page, 'Control+z')
    expect(decided).to_have_text('1 deleted · 23 accepted')
    press(page, 'Control+z')
    expect(decided).to_have_text('1 deleted')
    expect(crops.first).to_contain_text('Wrong')


def test_confirm_accepts_nothing_unseen(page, crowded):
    page.set_viewport_size({'width': 700, 'height': 500})
    page.goto(crowded.as_uri())
    page.click('[data-view=questions]')
    expect(page.locator('#settle-text')).to_have_text('Confirm the 8 seen')
    press_at_once(page, 'Enter Enter')
    expect(page.locator('#decided')).to_have_text('8 accepted')
    expect(page.locator('.tile')).to_have_count(16)


def test_undo_and_redo_restore_the_selection(page, stage, report):
    open_first_photo(page, report)
    stage.click(200, 150)
    press(page, '1 r ArrowRight z')
    expect_photo(page, 'doubtful.png')
    expect(page.locator('#selection')).to_have_text('Accepted: pear')
    press(page, 'z')
    expect(page.locator('#selection')).to_have_text('Added: fig 0.90')
    press(page, 'y')
    expect(page.locator('#selection')).to_have_text('Accepted: pear')
    page.click('#discard')
    expect(page.locator('#decided')).to_have_text('No changes')
    press(page, 'z')
    expect(page.locator('#decided')).to_have_text('1 changed')


def test_the_labels_download_with_their_splits_outlines_and_ids(page, stage, completion, out):
    kite = {'id': 77, 'segmentation': [[20, 50, 50, 20, 80, 50, 50, 80]], 'attributes': {'ripe': 1}}
    given = completion.given.replace(
        images=tuple(
            map(lambda im, s: replace(im, split=s), completion.given.images, ['val', 'train'])
        ),
        boxes=completion.given.boxes.replace(extra=np.array([kite])),
    )
    open_first_photo(page, write_report(out, completion=replace(completion, given=given)))
    stage.click(50, 50)
    press(page, '2')
    stage.click(150, 50)
    press(page, 'r')
    stage.click(200, 150)
    stage.drag((200, 150), (210, 150))
    page.fill('#threshold', '0.3')
    press(page, 'k')
    page.keyboard.type('plum\n')
    stage.draw(300, 220, 80, 60)
    expect(page.locator('#kept-count')).to_have_text('3')

    path = save(page, out / 'labels.json', '#save-labels')
    labels, entries = formats.read(path), json.loads(path.read_text())['annotations']
    assert [image.split for image in labels.images] == ['val', 'train']
    assert labels.class_names == ('pear', 'fig', 'plum')
    rows = np.c_[labels.boxes.xywh[:, 0].round(), labels.boxes.label, labels.boxes.score].tolist()
    assert rows == [
        [20, 0, 0.99],
        [20, 1, 1],
        [220, 0, 0.45],
        [20, 0, 0.7],
        [180, 1, 1],
        [300, 2, 1],
    ]
    assert (entries[1]['id'], entries[1]['segmentation']) == (77, kite['segmentation'])
    assert entries[1]['attributes']['ripe'] == 1
    assert len({entry['id'] for entry in entries}) == 6


def test_a_second_escape_does_not_leave_the_report(page, report):
    open_first_photo(page, report)
    press_at_once(page, 'Escape Escape')
    expect(page).to_have_url(report.as_uri())
    expect(page.locator('.card:focus .name')).to_have_text('doubtful.png')


def test_one_finger_draws_and_two_zoom(page, stage, report, out):
    open_first_photo(page, report)
    screen = page.context.new_cdp_session(page)

    def swipe(starts, ends):
        steps = [[stage.on_screen(*point) for point in step] for step in (starts, ends, ())]
        for kind, points in zip(('touchStart', 'touchMove', 'touchEnd'), steps, strict=True):
            fingers = [dict(x=x, y=y, id=i) for i, (x, y) in enumerate(points)]
            screen.send('Input.dispatchTouchEvent', dict(type=kind, touchPoints=fingers))

    swipe([(300, 220)], [(380, 280)])
    width = stage.sheet()['width']
    swipe([(180, 100), (220, 100)], [(160, 100), (240, 100)])
    assert stage.sheet()['width'] == pytest.approx(2 * width, rel=0.02)
    (event,) = events_in(save(page, out / 'review.json'))
    assert np.round(event['bbox']).tolist() == [300, 220, 80, 60]


def test_the_view_zooms_about_the_pointer_and_fits_after_a_crop(page, stage, crowded):
    page.goto(crowded.as_uri())
    page.click('[data-view=questions]')
    page.locator('.tile .open').first.click()
    zoomed = stage.sheet()['width']
    press(page, 'f Escape')
    assert stage.sheet()['width'] < 0.7 * zoomed
    assert stage.sheet()['height'] < page.locator('#stage').bounding_box()['height']

    beside_a_pear, fitted = stage.on_screen(235, 135), page.get_attribute('#sheet', 'style')
    page.mouse.move(*stage.on_screen(215, 135))
    page.mouse.wheel(0, -500)
    expect(page.locator('#sheet')).not_to_have_attribute('style', fitted)
    page.mouse.click(*beside_a_pear)
    expect(page.locator('#selection')).to_have_text('Added: pear 0.73')


def test_hidden_boxes_say_so_and_selected_text_does_not_stop_a_drag(page, stage, report):
    open_first_photo(page, report)
    press(page, 'h')
    expect(page.locator('#boxes-hidden')).to_be_visible()
    page.evaluate('getSelection().selectAllChildren(editor)')
    stage.draw(300, 220, 80, 60)
    expect(page.locator('#decided')).to_have_text('1 drawn')
    expect(page.locator('#boxes-hidden')).to_be_hidden()


def test_nothing_is_cut_off_in_a_small_window(page, stage, completion, consensus, out):
    page.goto(write_report(out, completion=completion).as_uri())
    sizes = [{'width': w, 'height': h} for w, h in [(880, 620), (660, 420), (380, 700)]]
    for size in sizes:
        page.set_viewport_size(size)
        for view in ('questions', 'sizes', 'photos'):
            page.click(f'[data-view={view}]')
            expect_all_in_reach(page)
        page.locator('.card').first.click()
        stage.click(200, 150)
        press(page, '1 2')
        expect_all_in_reach(page)
        assert page.locator('#image-name').evaluate('(h) => h.scrollWidth <= h.clientWidth')
        page.click('#close')


def test_names_stay_text(page, completion, out):
    name = '<script>document.title="x"</script><img src=x onerror=document.title="x"><!--&amp;'
    given = completion.given.replace(
        images=(completion.given.images[0], replace(completion.given.images[1], file_name=name)),
        categories=(Category(1, name), Category(2, '__proto__')),
        notes=(name,),
    )
    open_first_photo(page, write_report(out, completion=replace(completion, given=given)))
    press(page, 'ArrowDown')
    places = '#classes tbody th, #sizes tbody th, #notes li, .name, #image-name, #class-list span'
    for place in [*places.split(', '), '#selection']:
        expect(page.locator(place).first).to_contain_text(name)
    assert page.title() == 'out · mmcompletr'
    assert page.locator('script:not([src]), img[onerror]').count() == 3
    press(page, 'r')
    (event,) = events_in(save(page, out / 'review.json'))
    assert (event['photo'], event['class']) == (name, name)


def test_it_opens_after_the_folder_has_moved_and_the_images_are_gone(page, completion, report, out):
    for image in completion.given.images:
        image.path.unlink()
    page.goto((shutil.move(out, out.with_name('moved #1')) / 'report.html').as_uri())
    expect(page.locator('.card img').first).to_have_js_property('naturalWidth', 400)
    expect(page.locator('.counts .people')).to_have_text('1')


def test_without_its_folder_it_says_what_is_missing_and_still_saves(page, report, out):
    shutil.rmtree(out / 'report')
    alone = page.context.new_page()  # in which files may fail to load
    alone.goto(report.as_uri())
    expect(alone.locator('#missing')).to_be_visible()
    press(alone, 'Escape ]')
    assert len(events_in(save(alone, out / 'review.json'))) == 2


def test_only_what_is_in_sight_is_loaded_and_the_place_is_kept(page, completion, out):
    images = tuple(Image(i, f'{i}.jpg', 400, 300) for i in range(1000))
    given = Annotations(images, completion.given.categories, Boxes.of([0, 0, 9, 9], image=999))
    page.goto(write_report(out, completion=replace(completion, given=given)).as_uri())
    expect(page.locator('.counts .kept')).to_have_text(['3', '1'])
    assert page.locator('.card').count() < 100
    assert page.locator('script[src]').count() < 4

    for first, leave in ((10, page.go_back), (30, lambda: press(page, 'Escape'))):
        page.locator('.card').nth(first).click()
        press(page, 'ArrowRight ' * 16)
        leave()
        expect(page.locator('.card:focus .name')).to_have_text(f'{first + 16}.jpg')
        expect(page.locator('.card:focus')).to_be_in_viewport()
    page.fill('#search', '999')
    expect(page.locator('.counts .people')).to_have_text('1')


def test_a_crowd_shows_who_drew_what(page, consensus, out):
    """Bob's stray box is moved onto the pear, and is still no member of it."""
    drawn = consensus.labels.boxes
    moved = drawn.replace(xywh=np.r_[drawn.xywh[:3], [[1, 0, 10, 10]]])
    consensus = replace(consensus, labels=consensus.labels.replace(boxes=moved))
    page.goto(write_report(out, consensus=consensus).as_uri())
    expect(page.locator('#next-steps')).to_contain_text('the boxes of <script>Bob')
    names = page.locator('#annotators tbody th')
    expect(names).to_have_text(['Ann', '<script>Bob'])
    page.click('#annotators thead th:has-text("Agreement")')
    expect(names).to_have_text(['<script>Bob', 'Ann'])
    names.first.click()
    expect(page.locator('#confusion td')).to_have_text(['', '1', '', '', '', '1', '1', '', ''])
    expect(page.locator('.counts .kept')).to_have_text('2')

    page.locator('.their-boxes').first.click()
    expect(page.locator('#voter-list [aria-pressed=true]')).to_have_text('<script>Bob2 boxes')
    Stage(page, 50).click(5, 5)
    expect(page.locator('#voter-list li')).to_have_text(['Annpear', '<script>Bobfig'])


def test_a_completed_crowd_and_labels_without_boxes_open(page, completion, consensus, out):
    of_crowd = replace(
        completion,
        given=consensus.fused,
        found=completion.found[2:3].replace(image=np.zeros(1, int)),
    )
    page.goto(write_report(out, completion=of_crowd, consensus=consensus).as_uri())
    page.locator('.card').scroll_into_view_if_needed()
    expect(page.locator('.counts .people')).to_have_text('2')
    empty = Annotations(consensus.labels.images, (), Boxes.of())
    open_first_photo(page, write_report(out, consensus=build_aggregator('bdc').fuse(empty)))
    next_frame(page)
    expect(page.locator('#kept-count')).to_have_text('0')
