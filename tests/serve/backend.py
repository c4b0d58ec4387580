"""`mmcompletr serve` as a process, and boxes as Label Studio spells them."""

import subprocess
import sys
from contextlib import contextmanager

from mmcompletr import formats

INTERFACE = """<View>
  <Image name="photo" value="$picture"/>
  <RectangleLabels name="things" toName="photo">
    <Label value="Disc"/><Label value="Tile" predicted_values="brick, square"/><Label value="Star"/>
  </RectangleLabels>
</View>"""


@contextmanager
def serving(run, images, printed=None):
    """Gives the printed address, and expects a clean stop. ``printed`` then gets its notes."""
    command = ['-m', 'mmcompletr', 'serve', run, '--images', images, '--port', '0']
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, *command], **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
            output = ''.join(server.communicate())
    assert server.returncode == 0, output
    if printed is not None:
        printed.append(output)


def region(label, xywh, side=210):
    percents = dict(zip(('x', 'y', 'width', 'height'), (100 * v / side for v in xywh), strict=True))
    return dict(
        id=f'{label}{xywh}',
        type='rectanglelabels',
        from_name='things',
        to_name='photo',
        original_width=side,
        original_height=side,
        value=dict(percents, rectanglelabels=[label]),
    )


def pixels(result):
    value, size = result['value'], (result['original_width'], result['original_height'])
    keys = ('x', 'y', 'width', 'height')
    return tuple(round(value[key] * size[i % 2] / 100, 2) for i, key in enumerate(keys))


def saved(run, file_name):
    """The class and origin of each box that the run has written for an image."""
    labels = formats.read(run / 'completed.json')
    boxes = labels.boxes[[labels.images[i].file_name == file_name for i in labels.boxes.image]]
    return {
        tuple(round(value, 2) for value in xywh): (labels.class_names[label], origin)
        for xywh, label, origin in zip(boxes.xywh.tolist(), boxes.label, boxes.origin, strict=True)
    }
