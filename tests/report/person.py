"""What a person does on the report's page alone."""

import json

import numpy as np

from mmcompletr.annotations import Origin
from tests.pages import expect_photo


def open_first_photo(page, report):
    page.goto(report.as_uri())
    page.locator('.card').first.click()
    expect_photo(page)


def save(page, path, button='#save'):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    if button == '#save':
        page.click('#next-run .primary')
    return path


def events_in(path):
    return json.loads(path.read_text('utf-8'))['events']


def assert_people_have(labels, expected):
    """Each box is expected as class, left, top, width and height."""
    boxes = labels.boxes[labels.boxes.origin != Origin.COMPLETED]
    names = np.take(labels.class_names, boxes.label).tolist()
    rows = [[name, *xywh] for name, xywh in zip(names, boxes.xywh.round().tolist(), strict=True)]
    assert sorted(rows) == sorted(expected)
