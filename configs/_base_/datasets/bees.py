# Boxes on Bees, with one class.
num_classes = 1
data = dict(
    type='CompletionDataset',
    data_root='data/bees/',
    data_prefix=dict(img='images/'),
    missing_hint='Get Bees from https://lila.science/datasets/boxes-on-bees-and-pollen, then run '
    '`python tools/dataset_converters/bees.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/bees/test.json')
