# Pascal VOC 2007's trainval and test.
num_classes = 20
data = dict(
    type='CompletionDataset',
    data_root='data/voc/',
    data_prefix=dict(img='images/'),
    missing_hint='Get VOC 2007 from http://host.robots.ox.ac.uk/pascal/VOC/voc2007, then run '
    '`python tools/dataset_converters/voc.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/voc/test.json')
