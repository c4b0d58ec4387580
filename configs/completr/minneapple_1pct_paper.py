_base_ = ['./paper.py', '../_base_/datasets/minneapple.py']

sampling = dict(share=0.01, protocol='partial-annotations', seed=0)
train_dataloader = dict(dataset=dict(_base_.train_set, sampling=sampling))
test_dataloader = dict(dataset=_base_.test_set)
test_evaluator = _base_.test_metric
