# Soft sampling (Wu et al., 2019) in Faster R-CNN's second stage, for partial boxes.
_base_ = '../detectors/faster-rcnn_r50.py'

loss_cls = dict(_delete_=True, type='SoftSampling', loss=dict(type='CrossEntropyLoss'))
model = dict(roi_head=dict(type='SoftRoIHead', bbox_head=dict(loss_cls=loss_cls)))
