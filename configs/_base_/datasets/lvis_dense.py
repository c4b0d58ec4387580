# The dense scenes of 13 of LVIS's classes that COCO60 lacks.
num_classes = 13
data = dict(
    type='CompletionDataset',
    data_root='data/lvis_dense/',
    data_prefix=dict(img='images/'),
    missing_hint='Get LVIS v1 from https://www.lvisdataset.org/dataset, then run '
    '`python tools/dataset_converters/lvis_dense.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/lvis_dense/test.json')
