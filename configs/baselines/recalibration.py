# Background Recalibration Loss (Zhang et al., 2020) in Faster R-CNN's second stage, for partial
# boxes. CompleTR's authors also try a threshold of 0.25.
# Zhang et al. put it in RetinaNet, on sigmoids. Here it acts on softmax probabilities, so that the
# detector is that of the other baselines. With one class, the two forms are equal.
_base_ = '../detectors/faster-rcnn_r50.py'

loss_cls = dict(_delete_=True, type='BackgroundRecalibrationLoss', threshold=0.5)
model = dict(roi_head=dict(type='SoftRoIHead', bbox_head=dict(loss_cls=loss_cls)))
