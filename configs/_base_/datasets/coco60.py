# COCO without the images that show any of VOC's 20 classes.
num_classes = 60
data = dict(
    type='CompletionDataset',
    data_root='data/coco60/',
    data_prefix=dict(img='images/'),
    missing_hint='Get COCO 2017 from https://cocodataset.org, then run '
    '`python tools/dataset_converters/coco.py SRC --subset coco60`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/coco60/test.json')
