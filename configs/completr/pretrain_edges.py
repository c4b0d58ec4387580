# Makes the shipped edges.safetensors. It learns from none of the benchmarks' twelve sets.
# docs/method.md says where the sets come from.
_base_ = './default.py'

custom_imports = dict(imports=[*_base_.custom_imports.imports, 'mmcompletr.engine.pretraining'])
sets = ['coins', 'cubes', 'fasteners', 'maize', 'text']
run = dict(
    default_scope='mmdet',
    log_level='ERROR',
    randomness=dict(seed=0),
    model=_base_.model,
    train_dataloader=_base_.train_dataloader,
    train_cfg=_base_.train_cfg,
    optim_wrapper=_base_.optim_wrapper,
    param_scheduler=_base_.param_scheduler,
    default_hooks=dict(checkpoint=None, linear_heads=dict(type='LinearHeadsHook')),
    custom_hooks=[dict(type='FeatureCacheHook', max_tiles=32, max_gb=40)],
)
data = dict(data_root='data/', cache_dir='work_dirs/pretraining', run=run)

model = dict(_delete_=True, type='Pretrainer', part=dict(type='EdgeFitter'))
train_dataloader = dict(
    _delete_=True,
    batch_size=48,
    sampler=dict(type='DefaultSampler'),
    collate_fn=dict(type='default_collate'),
    dataset=dict(data, type='EdgeExercises', sets=sets, per_set=6000, length=48 * 3000),
)
test_dataloader = test_evaluator = test_cfg = None

train_cfg = dict(_delete_=True, type='EpochBasedTrainLoop', max_epochs=1)
optim_wrapper = dict(
    _delete_=True,
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=5e-3, weight_decay=0.02, fused=True),
)
param_scheduler = [dict(type='RoundsLR', warmup=200, convert_to_iter_based=True)]
default_hooks = dict(_delete_=True, checkpoint=None, logger=dict(type='LoggerHook', interval=250))
custom_hooks = [dict(type='SavePartHook', filename='edges.safetensors')]
