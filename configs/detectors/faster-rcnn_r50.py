_base_ = ['mmdet::_base_/models/faster-rcnn_r50_fpn.py', '../_base_/detectors/rcnn.py']

load_from = (
    'https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/'
    'faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth'
)
model = dict(
    roi_head=dict(bbox_head=dict(num_classes=1)), test_cfg=dict(rcnn=dict(max_per_img=1000))
)
