# The default preset: dense.py, with a pre-trained proposer's boxes as further queries, and one pass
# for all classes. It names no data. See minneapple_1pct.py for a config that does.
_base_ = './dense.py'

model = dict(
    backbone=dict(semantics=True),
    proposer=dict(type='OwlViTProposer', pretrained='google/owlvit-base-patch32'),
    linear_heads=dict(type='LinearHeads'),
)

train_pipeline = _base_.train_pipeline
train_pipeline[2].update(every_class=True)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

# By name, so that it stays when a config replaces or indexes the list of custom hooks.
default_hooks = dict(linear_heads=dict(type='LinearHeadsHook'))
