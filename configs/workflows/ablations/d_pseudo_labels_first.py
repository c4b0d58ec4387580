# The completer is fine-tuned on a detector's pseudo-labels, and the two thresholds change places.
_base_ = '../minneapple.py'

stages = ['pretrain', 'detector', 'pseudo_label', 'finetune', 'complete', 'detector', 'test']
detector = dict(config='detectors/deformable-detr_r50')
pseudo_label = dict(threshold=0.3)
complete = dict(threshold=0.7)
