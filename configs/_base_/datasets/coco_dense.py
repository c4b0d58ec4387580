# The dense scenes of 6 of COCO's classes that COCO60 lacks.
num_classes = 6
data = dict(
    type='CompletionDataset',
    data_root='data/coco_dense/',
    data_prefix=dict(img='images/'),
    missing_hint='Get COCO 2017 from https://cocodataset.org, then run '
    '`python tools/dataset_converters/coco.py SRC --subset coco_dense`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/coco_dense/test.json')
