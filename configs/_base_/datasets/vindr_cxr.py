# Three radiologists' boxes on each training image. The set's own measure is AP at IoU 0.4.
num_classes = 14
data = dict(
    type='CompletionDataset',
    data_root='data/vindr_cxr/',
    data_prefix=dict(img='images/'),
    missing_hint='Get VinDr-CXR from https://vindr.ai/datasets/cxr, then run '
    '`python tools/dataset_converters/vindr_cxr.py SRC`.',
)
train_set = dict(data, ann_file='train.json')
test_set = dict(data, ann_file='test.json')
test_metric = dict(type='DenseCocoMetric', ann_file='data/vindr_cxr/test.json', iou=0.4)
