"""Print the boxes that Datumaro finds in PATH, of FORMAT."""

import json
import sys

import datumaro

dataset = datumaro.Dataset.import_from(*sys.argv[1:])
classes = dataset.categories()[datumaro.AnnotationType.label]
rows = [
    [item.id, classes[box.label].name, *map(float, box.get_bbox()), box.attributes['origin']]
    for item in dataset
    for box in item.annotations
    if box.type == datumaro.AnnotationType.bbox
]
print(json.dumps(rows))
