import json
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import load_file, save_file

from mmcompletr import formats
from mmcompletr.annotations.geometry import iou, to_xyxy
from mmcompletr.apis import Session
from tests.pages import Stage, expect_photo, new_tab, next_frame, press, press_at_once
from tests.shapes import small_default, write_scenes


@pytest.fixture
def page(browser):
    with new_tab(browser, lambda url: urlsplit(url).hostname == '127.0.0.1') as page:
        yield page


@pytest.fixture
def config(tiny_backbone, tmp_path):
    """Its proposer offers the cells of an 8 x 8 grid, shifted by half a cell."""
    models = shutil.copytree(tiny_backbone.parent, tmp_path / 'models')
    weights = load_file(path := models / 'proposer/model.safetensors')
    for part in ('weight', 'bias'):
        weights[f'box_head.dense2.{part}'] *= 0
    save_file(weights, path, dict(format='pt'))
    return small_default(models / 'backbone', tmp_path / 'small.py')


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
    return page.inner_text('#export-labels')


def test_from_bare_photos_to_an_export_through_a_kill(page, start, photos, config, tmp_path):
    arguments = tmp_path / 'photos', '--out', tmp_path / 'run', '--config', config
    server, address = start(*arguments, '--annotator', 'ann')
    open_studio(page, address)
    stage = Stage(page, 210)

    stage.draw(13, 13, 26, 26)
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
    stage.drag((140, 140), (160, 150))
    expect(page.locator('#saved')).to_have_text('1 edit not saved')
    _, address = start(*arguments, '--annotator', 'bob', port=urlsplit(address).port)
    second = page.context.new_page()
    open_studio(second, address)
    expect_saved(page)

    labels = formats.read(tmp_path / export(second, val=50))
    assert labels.class_names == ('<b>disc', 'square')
    assert [image.split for image in labels.images] == ['val', 'train']
    first, other = (labels.boxes[labels.boxes.image == image] for image in (0, 1))
    assert first.xywh[0].round().tolist() == [13, 13, 26, 26]
    assert len(first) == 2
    assert other.xywh[other.label == 1].round().tolist() == [[100, 100, 60, 50]]
    lines = (tmp_path / 'run/answers.jsonl').read_text().splitlines()[1:]
    assert [json.loads(line)['by'] for line in lines] == ['ann'] * 5 + ['bob']


def test_the_page_copes_with_a_server_that_comes_late_or_goes(
    page, start, photos, config, tmp_path
):
    _, address = start(tmp_path / 'photos', '--out', tmp_path / 'run', '--config', config)
    page.route('**/api/**', lambda route: route.abort())
    page.goto(address)
    expect(page.locator('#saved')).to_have_text('No server')
    for control in ('#complete', '#search', '#export', '#tabs [data-view=audit]'):
        expect(page.locator(control)).to_be_disabled()
    for control in ('#zoom-in', '#next', '#accept-all'):
        page.locator(control).click(force=True)

    page.unroute('**/api/**')
    expect_saved(page)
    page.click('#tabs [data-view=audit]')
    expect(page.locator('#blank')).to_contain_text('once a model is trained')
    page.click('#tabs [data-view=photos]')

    def lose_the_server():
        page.route('**/api/**', lambda route: route.abort())
        expect(page.locator('#saved')).to_have_text('No server')

    Stage(page, 210).drag((20, 20), (180, 180), midway=lose_the_server)
    page.keyboard.type('disc\n')
    expect(page.locator('#banner')).to_contain_text('Keep this tab open')
    page.unroute('**/api/**')
    expect_saved(page)
    labels = formats.read(tmp_path / export(page, val=0))
    assert labels.boxes.xywh.round().tolist() == [[20, 20, 160, 160]]


def test_a_finished_run_is_questioned_audited_and_saved(page, start, finished_run, tmp_path):
    run = shutil.copytree(finished_run.out, tmp_path / 'run')
    images = shutil.copytree(finished_run.images, tmp_path / 'images')
    server, address = start(images, '--out', run)
    open_studio(page, address)
    expect(page.locator('#quality')).to_have_text('Quality not measured yet')

    page.click('#tabs [data-view=classes]')
    page.click('#class-tabs button:has-text("square")')
    expect(page.locator('.tile select').first).to_have_value('square')
    page.locator('.tile .open').first.click()
    expect(page.locator('#selection')).to_contain_text('square')
    press_at_once(page, 'Escape Escape Escape')
    expect(page.locator('.tile').first).to_be_visible()

    page.click('#tabs [data-view=questions]')
    page.locator('.tile .crop').first.click()
    asked = page.locator('.tile').count()
    page.click('#settle')
    expect_saved(page)

    page.click('#tabs [data-view=audit]')
    for number in (1, 2):
        expect(page.locator('#region-number')).to_have_text(f'Region {number}')
        page.click('#report-region')
    expect(page.locator('#region-number')).to_have_text('Region 3')
    expect(page.locator('#quality')).to_contain_text('recall')
    exported = formats.read(tmp_path / export(page, val=0))

    write_scenes(images / 'more', images=1)
    page.click('#export-close')
    page.evaluate('dispatchEvent(new Event("focus"))')
    expect(page.locator('#admit')).to_have_text('Search 1 new photo')
    page.close()
    server.terminate()
    assert server.wait() == 0

    completed = formats.read(run / 'completed.json')
    assert len(completed.boxes) == len(exported.boxes)
    assert np.allclose(iou(to_xyxy(completed.boxes.xywh), exported.boxes.xyxy), 1)
    decided = json.loads((run / 'decisions.json').read_text())['images']
    verdicts = [box['verdict'] for image in decided for box in image['boxes']]
    assert verdicts.count('rejected') == 1
    assert verdicts.count('accepted') >= asked - 1
    with Session(run) as session:
        assert session.quality.regions == 2
