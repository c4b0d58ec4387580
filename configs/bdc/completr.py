# Fuses and completes in one run. `mmcompletr complete` uses this hook on several annotators' input.
_base_ = ['../completr/default.py', '../_base_/datasets/crowd.py']

bdc_hook = dict(type='BDCHook', warmup_epochs=2)
custom_hooks = [*_base_.custom_hooks, bdc_hook]

train_dataloader = dict(dataset=_base_.train_set)
test_dataloader = dict(dataset=_base_.test_set)
test_evaluator = _base_.test_metric
