"""Print the boxes that Ultralytics would train on from DATA_YAML for TASK, and what it sees."""

import json
import sys
from pathlib import Path

from ultralytics.data import YOLODataset, utils

utils.check_font = lambda font: None  # it would download one
data = utils.check_det_dataset(sys.argv[1], autodownload=False)
dataset = YOLODataset(img_path=data['train'], data=data, task=sys.argv[2], augment=False)
rows, sums = [], {}
for i, image in enumerate(dataset.labels):
    height, width = image['shape']
    for (label,), box in zip(image['cls'], image['bboxes'], strict=True):
        x, y, w, h = (box * (width, height, width, height)).tolist()
        rows.append([image['im_file'], data['names'][int(label)], x - w / 2, y - h / 2, w, h])
    pixels, scale = dataset.load_image(i)[0], dataset.imgsz / max(width, height)
    masks = dataset[i].get('masks')
    sums[Path(image['im_file']).stem] = {
        'size': [width, height],
        'mean': pixels.mean(),
        'outlined': 0 if masks is None else int((masks > 0).sum()) * (4 / scale) ** 2,
    }
print(json.dumps([rows, sums]))
