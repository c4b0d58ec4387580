# COCO's train2017 and val2017.
num_classes = 80
data = dict(
    type='CompletionDataset',
    data_root='data/coco/',
    data_prefix=dict(img='images/'),
    missing_hint='Get COCO 2017 from https://cocodataset.org, then run '
    '`python tools/dataset_converters/coco.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/coco/test.json')
