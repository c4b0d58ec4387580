# What the default and the dense preset share.
_base_ = ['mmdet::_base_/default_runtime.py', './project.py']

test_pipeline = [dict(type='LoadTile'), dict(type='PackTargets')]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(type='CompletionDataset', predict_pipeline=test_pipeline),
)
test_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='CompletionDataset', pipeline=test_pipeline, test_mode=True),
)
test_evaluator = dict(type='DenseCocoMetric', one_per_object=True)
test_cfg = dict(type='TestLoop')

default_hooks = dict(
    # MMEngine removes an old checkpoint before it writes the new one, so one alone could be lost.
    checkpoint=dict(max_keep_ckpts=2, backend_args=dict(backend='atomic')),
    # By name, so that it stays when a config replaces or indexes the list of custom hooks.
    threads=dict(type='TrainingThreadsHook'),
)
