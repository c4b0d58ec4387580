# CrowdHuman's training and validation sets.
num_classes = 1
data = dict(
    type='CompletionDataset',
    data_root='data/crowdhuman/',
    data_prefix=dict(img='images/'),
    missing_hint='Get CrowdHuman from https://www.crowdhuman.org, then run '
    '`python tools/dataset_converters/crowdhuman.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/crowdhuman/test.json')
