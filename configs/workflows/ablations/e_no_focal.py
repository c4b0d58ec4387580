# Deformable DETR on the partial labels, under plain sigmoid cross-entropy.
_base_ = '../minneapple.py'

stages = ['detector', 'test']
detector = dict(
    config='detectors/deformable-detr_r50', model=dict(bbox_head=dict(loss_cls=dict(gamma=0)))
)
