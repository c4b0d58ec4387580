_base_ = ['mmdet::_base_/models/cascade-rcnn_r50_fpn.py', '../_base_/detectors/rcnn.py']

load_from = (
    'https://download.openmmlab.com/mmdetection/v2.0/cascade_rcnn/cascade_rcnn_r50_fpn_1x_coco/'
    'cascade_rcnn_r50_fpn_1x_coco_20200316-3dc56deb.pth'
)
model = dict(
    roi_head=dict(
        bbox_head=[dict(head, num_classes=1) for head in _base_.model.roi_head.bbox_head]
    ),
    test_cfg=dict(rcnn=dict(max_per_img=1000)),
)
