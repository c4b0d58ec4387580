# Several annotators' boxes to train on, and clean ones that are used only for scoring.
num_classes = 3
data = dict(
    type='CompletionDataset',
    data_root='data/crowd/',
    data_prefix=dict(img='images/'),
    missing_hint="Put your annotators' labels there, or make some with `mmcompletr simulate`.",
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/crowd/test.json')
