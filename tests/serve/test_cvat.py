"""The auto-annotation function under cvat-sdk's own driver, with the server left out."""

from types import SimpleNamespace
from unittest.mock import Mock

import cvat_sdk.auto_annotation as cvataa
import numpy as np
import PIL.Image
import pytest
from cvat_sdk.models import Label

from mmcompletr.apis import Completer
from mmcompletr.serve.cvat import create

LABEL_IDS = {'square': 41, 'disc': 40}


@pytest.fixture(scope='module')
def function(finished_run):
    return create(run=str(finished_run.out))


@pytest.fixture
def uploaded(function, monkeypatch):
    """Annotates a task whose frame 5 is the picture. Gives the shapes that would be uploaded."""

    def uploaded(picture, **options):
        labels = [
            Label._from_openapi_data(id=id, name=name, type='any', attributes=[], sublabels=[])
            for name, id in LABEL_IDS.items()
        ]
        media = SimpleNamespace(load_image=lambda: picture)
        frame = SimpleNamespace(frame_index=5, frame_name='frame.png', media=media)
        task, client = SimpleNamespace(labels=labels, samples=[frame]), Mock()
        monkeypatch.setattr(cvataa.driver, 'TaskDataset', Mock(return_value=task))
        cvataa.annotate_task(client, 1, function, **options)
        upload = client.tasks.api.partial_update_annotations.call_args
        return upload.kwargs['patched_labeled_data_request'].shapes

    return uploaded


@pytest.mark.parametrize('mode', ['RGB', 'RGBA'])
def test_it_uploads_the_completers_boxes_under_the_tasks_labels(uploaded, finished_run, mode):
    completer, path = Completer(finished_run.out), finished_run.images / '7.png'
    boxes, shapes = completer(path), uploaded(PIL.Image.open(path).convert(mode))
    assert {(shape.type.value, shape.frame) for shape in shapes} == {('rectangle', 5)}
    names = [completer.class_names[label] for label in boxes.label]
    assert [shape.label_id for shape in shapes] == [LABEL_IDS[name] for name in names]
    np.testing.assert_allclose([shape.points for shape in shapes], boxes.xyxy, atol=0.01)


def test_the_threshold_of_the_command_line_counts(uploaded, finished_run):
    path = finished_run.images / '7.png'
    middle = float(np.median(Completer(finished_run.out)(path).score))
    expected = Completer(finished_run.out, threshold=middle)(path)
    assert len(uploaded(PIL.Image.open(path), conf_threshold=middle)) == len(expected) > 0
    assert not uploaded(PIL.Image.open(path), conf_threshold=1)
