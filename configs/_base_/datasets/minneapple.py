# Only where the data is: each model brings its own pipelines.
num_classes = 1
data = dict(
    type='CompletionDataset',
    data_root='data/minneapple/',
    data_prefix=dict(img='images/'),
    missing_hint='Get MinneApple from https://github.com/nicolaihaeni/MinneApple, then run '
    '`python tools/dataset_converters/minneapple.py SRC --out data/minneapple`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/minneapple/test.json')
