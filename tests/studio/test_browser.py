import json
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from mmcompletr import formats
from mmcompletr.annotations import Origin
from tests.outlines.stand_in import stand_in_for_sam
from tests.pages import (
    Stage,
    confirm,
    expect_all_in_reach,
    expect_photo,
    new_tab,
    next_frame,
    press,
    press_at_once,
)
from tests.session.made_up import CLASSES
from tests.shapes import write_scenes
from tests.studio.served import TOKEN, on, on_a_port

LARGE = dict(width=1500, height=1100)


def is_own(url):
    return urlsplit(url).hostname in ('127.0.0.1', None)


@pytest.fixture
def page(browser):
    with new_tab(browser, is_own, viewport=LARGE) as page:
        yield page


@pytest.fixture
def visit(opened, page):
    """Opens the run in a studio, and that in the page."""
    with ExitStack() as held:

        def visit(**options):
            studio = held.enter_context(opened(**options))
            origin = held.enter_context(on_a_port(studio))
            held.callback(page.close)
            open_studio(page, f'{origin}/?token={TOKEN}')
            return studio

        yield visit


def open_studio(page, address):
    page.goto(address)
    expect_photo(page)


def expect_saved(page):
    next_frame(page)
    expect(page.locator('#saved')).to_have_text('Saved')


def export(page, val):
    page.click('#export')
    page.fill('#export-val', str(val))
    page.click('#export-write')
    expect(page.locator('#export-result')).to_be_visible()
    folder = page.inner_text('#export-folder')
    page.click('#export-close')
    return formats.read(Path(folder, 'labels.json'))


def said(page, studio):
    expect_saved(page)
    return [event.type for event in studio.session.evidence.events]


def peoples(page, studio, photo='0.png'):
    expect_saved(page)
    boxes = studio.session.sheet(photo)['boxes']
    return [box for box in boxes if box['state'] in ('given', 'drawn', 'accepted')]


def middle(box):
    x, y, width, height = box['bbox']
    return x + width / 2, y + height / 2


def test_from_bare_photos_to_an_export_through_a_kill(page, start, photos, config, tmp_path):
    arguments = tmp_path / 'photos', '--out', tmp_path / 'run', '--config', config
    server, address = start(*arguments, '--annotator', 'ann')
    open_studio(page, address)
    stage, disc = Stage(page, 210), photos.boxes.xywh[photos.boxes.label == 0][0].tolist()

    stage.draw(*disc)
    page.keyboard.type('<b>disc\n')
    expect(page.locator('#class-list span')).to_have_text(['<b>disc'])
    expect(page.locator('#accept-all')).to_be_enabled()
    expect(page.locator('#activity')).to_be_hidden()  # each further photo changes the suggestions
    press(page, 'ArrowDown')
    expect(page.locator('#selection')).to_contain_text('Suggested: <b>disc')
    press(page, 'a')
    page.locator('#search').press_sequentially('1.p\n')
    expect_photo(page, '1.png')
    stage.draw(170, 170, 20, 20)
    press(page, 'k')
    page.keyboard.type('square\n')
    expect(page.locator('#class-list li')).to_have_count(2)
    press(page, 'o c')  # only squares, so that no suggested disc plays a part
    stage.draw(100, 100, 40, 40)
    stage.click(120, 120)
    expect(page.locator('#selection')).to_contain_text('square')
    expect_saved(page)

    server.kill()
    server.wait()
    expect(page.locator('#banner')).to_contain_text('The server does not answer')
    expect(page.locator('#banner')).to_contain_text(f'--port {(port := urlsplit(address).port)}')
    stage.drag((140, 140), (160, 150))
    expect(page.locator('#saved')).to_have_text('1 edit not saved')
    page.close()
    _, address = start(*arguments, '--annotator', 'bob', port=port)
    second = page.context.new_page()
    open_studio(second, address)
    expect_saved(second)

    labels = export(second, val=50)
    assert labels.class_names == ('<b>disc', 'square')
    assert sorted(image.split for image in labels.images) == ['train', 'val']
    first, other = (labels.boxes[labels.boxes.image == image] for image in (0, 1))
    assert first.xywh[0].round().tolist() == disc
    assert len(first) == 2
    assert other.xywh[other.label == 1].round().tolist() == [[100, 100, 60, 50]]
    lines = (tmp_path / 'run/events.jsonl').read_text().splitlines()[1:]
    assert [json.loads(line)['by'] for line in lines[-2:]] == ['ann', 'bob']


def test_the_page_copes_with_a_server_that_comes_late_or_goes(page, visit, photos):
    visit()
    page.route('**/api/**', lambda route: route.abort())
    page.reload()
    expect(page.locator('#saved')).to_have_text('No server')
    for control in ('#complete', '#search', '#export', '#tab-audit'):
        expect(page.locator(control)).to_be_disabled()
    for control in ('#zoom-in', '#next', '#accept-all'):
        page.locator(control).click(force=True)

    page.unroute('**/api/**')
    expect_saved(page)
    page.click('#tab-audit')
    expect(page.locator('#blank')).to_contain_text('once a model is trained')
    page.click('#tab-photos')

    def lose_the_server():
        page.route('**/api/**', lambda route: route.abort())
        expect(page.locator('#saved')).to_have_text('No server')

    Stage(page, 210).drag((20, 20), (180, 180), midway=lose_the_server)
    page.keyboard.type('disc\n')
    expect(page.locator('#banner')).to_contain_text('keeps your last edits')
    page.unroute('**/api/**')
    expect_saved(page)
    assert export(page, val=0).boxes.xywh.round().tolist() == [[20, 20, 160, 160]]


def test_a_models_box_that_two_tabs_move_and_resize_stays_one_box(page, world, visit):
    studio, stage = visit(), Stage(page, 240)
    box = next(each for each in studio.session.sheet('0.png')['boxes'] if each['state'] == 'added')
    (x, y), other = middle(box), Stage(second := page.context.new_page(), 240)
    open_studio(second, page.url)
    other.click(x, y)
    second.route('**/api/view', lambda route: route.abort())
    stage.click(x, y)
    stage.drag((x, y), (x + 6, y))
    stage.drag((x + 16, y + 10), (x + 12, y + 4))
    expect_saved(page)
    second.unroute('**/api/view')
    other.drag((x, y), (x, y - 4))
    expect_saved(second)
    second.close()
    labels = studio.session.labels.boxes
    near = labels[(labels.image == 0) & (abs(labels.xywh[:, :2] - box['bbox'][:2]) < 15).all(1)]
    assert (near.id.tolist(), near.origin.tolist()) == ([box['id']], [Origin.ACCEPTED])
    assert not len(studio.session.evidence.rejected)


def test_a_page_of_questions_whose_boxes_are_all_gone_is_dealt_anew(page, world, visit):
    def without_boxes(route):
        reply = route.fetch(post_data=route.request.post_data_json | dict(known='')).json()
        route.fulfill(json=reply | dict(sheets=[s | dict(boxes=[]) for s in reply['sheets']]))

    visit()
    page.click('#tab-questions')
    expect(page.locator('.tile')).to_have_count(24)
    with page.expect_request('**/api/questions'):
        page.route('**/api/view', without_boxes, times=1)
    expect(page.locator('.tile[data-mark=""]')).to_have_count(24)


def test_marks_are_kept_at_once_and_a_page_is_confirmed_only_once(page, world, visit):
    studio, tiles = visit(), page.locator('.tile')
    page.click('#tab-questions')
    tiles.locator('.crop').first.click()
    assert said(page, studio) == ['reject']
    tiles.locator('.open').nth(1).click()
    press(page, 'r Escape')
    expect(page.locator('.tile[data-mark=wrong]')).to_have_count(2)
    tiles.locator('.crop').nth(2).click()
    press(page, 'Control+z')
    assert said(page, studio) == ['reject'] * 2
    expect(page.locator('#grid-counts')).to_have_text('22 right · 2 wrong')
    expect(page.locator('#settle:enabled')).to_contain_text('Confirm page')
    press_at_once(page, 'Enter Enter')
    expect(page.locator('.tile[data-mark=wrong]')).to_have_count(0)
    expect(tiles).to_have_count(24)
    assert said(page, studio) == ['reject'] * 2 + ['accept'] * 22

    page.reload()
    page.click('#tab-history')
    expect(page.locator('.undone')).to_have_count(1)
    page.click('summary .told')
    page.locator('details div.line button:text("Undo")').first.click()
    expect(page.locator('.undone')).to_have_count(2)
    assert said(page, studio).count('accept') == 21
    page.click('.undone button:text("Redo")')
    expect(page.locator('.undone')).to_have_count(1)


def test_a_crop_is_confirmed_in_the_class_in_which_it_was_dealt(page, world, visit):
    studio = visit()
    with page.expect_response('**/api/questions') as reply:
        page.click('#tab-questions')
    dealt = reply.value.json()
    rows = {box['id']: box['class'] for sheet in dealt['sheets'] for box in sheet['boxes']}
    shown = {item['id']: rows[item['id']] for item in dealt['items']}
    studio.record('', [world.decide(each) for each in studio.session.ask(90)[40:]])
    studio.think()
    now = studio.session.learn().detections
    now = dict(zip(now.id.tolist(), now.label, strict=True))
    assert any(CLASSES[now[id]] != shown[id] for id in shown)
    page.wait_for_event('response', lambda reply: reply.json()['sheets'])
    confirm(page)
    expect_saved(page)
    assert shown.items() <= {(e.box, e.class_id) for e in studio.session.evidence.events}


def test_a_mark_that_is_taken_back_costs_no_edges_and_tells_of_no_dispute(page, world, visit):
    studio = visit(owner='ann')
    box = next(each for each in studio.session.sheet('0.png')['boxes'] if each['state'] == 'added')
    moved = on('0.png', box, 'move', to=(1, 1, 7, 7)) | {'class': 'plum'}
    studio.record('ann', [{'type': 'add_class', 'class': 'plum', 'name': 'plum'}])
    studio.record('ann', [moved, {'type': 'threshold', 'class': 'plum', 'score': 1}])
    page.click('#tab-classes')
    page.click('#class-tabs button:has-text("plum")')
    expect(page.locator('.tile')).to_have_count(1)
    page.focus('.tile .crop')
    press_at_once(page, 'x x o r Escape')
    page.click('.tile[data-mark=wrong] .crop')
    assert (1, 1, 7, 7) in [tuple(each['bbox']) for each in peoples(page, studio)]

    page.click('#tab-history')
    expect(page.locator('#toast')).not_to_contain_text('said otherwise')
    page.click('.line:has-text("Corrected the edges") button:text("Undo")')
    expect(page.locator('#toast')).to_contain_text('A later step on the same box still holds')


def test_a_class_is_gone_through_once_and_peoples_boxes_can_be_corrected(page, world, visit):
    studio, pages = visit(), []
    before = studio.session.labels.boxes
    pears, drawn = before[before.label == 0], np.count_nonzero(before.origin == Origin.DRAWN)
    page.click('#tab-classes')
    for start in range(0, len(pears), 24):
        expect(page.locator('#page-range')).to_contain_text(f'{start + 1} to ')
        expect(page.locator('.tile').first).to_be_visible()
        if start + 24 >= len(pears):
            page.locator('.tile .crop').last.click()
        pages.append(page.locator('.tile').count())
        confirm(page)
    expect(page.locator('#grid-empty')).to_contain_text('That was the last page of pear')
    assert said(page, studio).count('reject') == 1
    assert sum(pages) == len(pears)
    assert np.count_nonzero(studio.session.labels.boxes.origin == Origin.DRAWN) == drawn - 1


def test_classes_and_photos_of_a_trained_run_are_changed_and_brought_back(page, world, visit):
    studio, names = visit(), page.locator('#class-tabs span')
    Stage(page, 240).draw(1, 1, 7, 7)
    page.click('#remove-photo')
    expect_photo(page, '1.png')
    assert len(studio.session.labels.images) == 5
    for _ in ('the removal', 'the box'):
        press(page, 'z')
        expect_photo(page, '0.png')

    page.click('#edit-classes')
    page.click('#rename-class')
    page.keyboard.type('apple\n')
    expect(names).to_have_text(['apple', 'fig'])
    page.click('#merge-class')
    page.click('#merger-done')
    expect(names).to_have_text(['fig'])
    assert export(page, val=0).class_names == ('fig',)
    press(page, 'z')
    expect(names).to_have_text(['apple', 'fig'])
    expect(page.locator('.tile select').first).to_have_value('pear')
    page.click('#remove-class')
    expect(names).to_have_text(['fig'])
    press(page, 'z z')
    expect(names).to_have_text(['pear', 'fig'])
    assert said(page, studio) == []


def test_the_audit_is_blind_outlives_a_reload_and_corrects_peoples_boxes(page, world, visit):
    studio, stage = visit(), Stage(page, 240)
    region = studio.session.audit(1)[0]
    x, y = middle(dict(bbox=region.bbox))
    for left in (x - 9, x + 1):
        studio.session.draw(region.file_name, (left, y - 4, 8, 8), 'pear')
    page.click('#tab-audit')
    expect(page.locator('#region-number')).to_contain_text('Region 1')
    expect(page.locator('#doubtful')).to_be_hidden()
    stage.click(x - 5, y)
    press(page, 'r')
    stage.click(x + 5, y)
    press(page, '2')
    expect(page.locator('#saved')).to_have_text('Region not reported')
    page.reload()
    expect(page.locator('#report-region')).to_be_enabled()
    press_at_once(page, 'Enter Enter')

    def small():
        return [b['class'] for b in peoples(page, studio, region.file_name) if b['bbox'][2] == 8]

    expect(page.locator('#region-number')).to_have_text('Region 2 of 20')
    expect(page.locator('#quality')).to_contain_text('recall')
    assert (small(), studio.session.quality.regions) == (['fig'], 1)
    press(page, 'z')
    expect(page.locator('#quality')).to_have_text('Quality not measured yet')
    expect(page.locator('#saved')).to_have_text('Region not reported')
    assert not studio.session.evidence.reports


def test_an_audit_keeps_the_edits_at_its_border(page, world, visit):
    studio, stage = visit(), Stage(page, 240)
    name, (left, top, width, height) = studio.session.audit(1)[0]
    # The border that faces the photo's middle, and the way in from it.
    border, inward = (left + width, -1) if left < 240 - left - width else (left, 1)
    y, centres = top + height / 2, (border + 0.3 * inward, border + 12 * inward)
    for x in centres:
        studio.session.draw(name, (x - 5, y - 3, 10, 6), 'pear')
    page.click('#tab-audit')
    expect(page.locator('#region-number')).to_contain_text('Region 1')
    stage.click(centres[0], y)
    press(page, 'r')
    stage.click(centres[1], y)
    stage.drag((centres[1], y), (border - 4 * inward, y))
    page.click('#report-region')
    expect(page.locator('#region-number')).to_contain_text('Region 2')
    drawn = [middle(box) for box in peoples(page, studio, name) if box['state'] == 'drawn']
    assert drawn == [pytest.approx((border - 4 * inward, y), abs=0.5)]


def test_a_report_keeps_what_was_drawn_elsewhere_while_its_region_was_open(page, world, visit):
    studio, button = visit(), page.locator('#report-text')
    name, bbox = studio.session.audit(1)[0]
    page.click('#tab-audit')
    expect(page.locator('#report-region')).to_be_enabled()
    before = button.inner_text()
    studio.session.draw(name, (*middle(dict(bbox=bbox)), 3, 3), 'fig')
    expect(button).not_to_have_text(before)
    page.click('#report-region')
    assert said(page, studio)[-1] == 'report'
    assert [box['bbox'][2] for box in peoples(page, studio, name) if box['state'] == 'drawn'] == [3]


def test_new_photos_are_told_as_they_are(page, world, visit, tmp_path):
    visit()
    page.click('#rescan')
    expect(page.locator('#toast')).to_have_text('All 6 photos of the folder are in the list.')
    (tmp_path / 'photos/0.png').rename(tmp_path / 'photos/00.png')
    write_scenes(tmp_path / 'photos/more', images=1)
    page.evaluate('dispatchEvent(new Event("focus"))')
    expect(page.locator('#toast')).to_have_text('Found 1 new photo.')
    expect(page.locator('#admit')).to_have_text('Search 1 new photo')
    page.locator('#search').press_sequentially('more\n')
    expect(page.locator('#hint')).to_have_text('The model has not searched this photo')


def test_a_click_boxes_a_key_tightens_and_clicks_correct(page, visit, photos, monkeypatch):
    stand_in_for_sam(monkeypatch)
    studio, stage = visit(), Stage(page, 210)
    first, second = (dict(bbox=photos.boxes.xywh[row].tolist()) for row in (0, 4))
    press(page, 'w')
    stage.click(*middle(first))
    page.keyboard.type('shape\n')
    expect(page.locator('#class-list small')).to_have_text('1')
    stage.draw(*np.add(second['bbox'], (-6, -6, 12, 12)))
    stage.click(*middle(second))
    with page.expect_response('**/api/record'):
        press(page, 't')
    found = peoples(page, studio)
    assert np.allclose([box['bbox'] for box in found], [first['bbox'], second['bbox']], atol=2)
    assert not any('outline' in box for box in found)

    with page.expect_response('**/api/record'):
        press(page, 'e')
    expect(page.locator('#hint')).to_contain_text('Click what belongs')
    whole = peoples(page, studio)[1]['outline']
    with page.expect_response('**/api/record'):
        stage.click(second['bbox'][0] + 6, middle(second)[1])
    assert peoples(page, studio)[1]['outline'] != whole


def test_a_team_sees_each_other_and_the_owner_settles_a_dispute(browser, page, world, visit):
    studio = visit(guests=['ann'])
    box = next(each for each in studio.session.sheet('0.png')['boxes'] if each['state'] == 'added')
    page.click('#tab-team')
    with new_tab(browser, is_own, viewport=LARGE) as ann:
        open_studio(ann, page.locator('#people input').input_value())
        expect(ann.locator('#export')).to_be_hidden()
        page.click('#tab-photos')
        expect(page.locator('#hint')).to_have_text('Also here: ann')
        Stage(ann, 240).click(*middle(box))
        press(ann, 'a')
        Stage(page, 240).click(*middle(box))
        expect(page.locator('#selection')).to_contain_text('Accepted by ann')
        press(page, 'r')

        page.click('#tab-team:text("Team (1)")')
        page.click('#settle-disputes')
        expect(page.locator('.crop span').last).to_contain_text('ann: ')
        confirm(page)
        expect(page.locator('#grid-empty')).to_have_text('No box is in dispute.')
        assert box['id'] in [each['id'] for each in peoples(page, studio)]

        page.click('#tab-team')
        page.once('dialog', lambda dialog: dialog.accept())
        page.click('button:text("Withdraw")')
        expect(ann.locator('#banner')).to_contain_text('Your link does not hold any more')


def test_nothing_is_cut_off_on_a_small_screen(page, world, visit):
    visit(guests=['ann'])
    for width, height in ((800, 600), (600, 900)):
        page.set_viewport_size(dict(width=width, height=height))
        for view in ('questions', 'classes', 'audit', 'history', 'team', 'photos'):
            page.click(f'#tab-{view}')
            expect(page.locator('#blank')).to_be_hidden()
            expect_all_in_reach(page)
    page.click('#export')
    page.click('#export-write')
    with page.expect_download() as download:
        page.click('#export-download')
    assert download.value.suggested_filename == '1-coco.zip'
    expect_all_in_reach(page)
