"""Print the boxes, and the number of images, that Ultralytics would train on from DATA_YAML."""

import json
import sys

from ultralytics.data import YOLODataset, utils

utils.check_font = lambda font: None  # it would download one
data = utils.check_det_dataset(sys.argv[1], autodownload=False)
dataset = YOLODataset(img_path=data['train'], data=data, augment=False)
rows = []
for image in dataset.labels:
    height, width = image['shape']
    for (label,), box in zip(image['cls'], image['bboxes'], strict=True):
        x, y, w, h = (box * (width, height, width, height)).tolist()
        rows.append([image['im_file'], data['names'][int(label)], x - w / 2, y - h / 2, w, h])
print(json.dumps([rows, len(dataset)]))
