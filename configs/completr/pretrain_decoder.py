# Makes the shipped decoder.safetensors, from queries that the shipped edge fitter has fitted.
# The licences of the benchmarks' pcb and vhr10 allow no shipped weights.
_base_ = './pretrain_edges.py'

benchmarks = ['aquarium', 'blood', 'chess', 'football', 'nuclei']
benchmarks += ['particles', 'pears', 'pills', 'receipts', 'thermal']
episodes = [
    dict(habit='easy', count=100),
    dict(habit='random', count=100),
    dict(habit='easy', count=10),
    dict(habit='easy', count=50, classes=0.3),
    dict(habit='whole', count=100),
    dict(habit='careless', count=80),
    dict(habit='random', count=60, proposer=False),
    dict(habit='easy', count=1000),
    dict(habit='easy', count=2, classes=0, tuned=False),
    dict(habit='easy', count=100, classes=0.7, proposer=False),
]

model = dict(part=dict(type='PatchDecoder'))
train_dataloader = dict(
    batch_size=24,
    collate_fn=dict(type='listing_collate'),
    dataset=dict(
        _base_.data,
        _delete_=True,
        type='Episodes',
        sets=_base_.sets + benchmarks,
        episodes=episodes,
        tiles=10,
        length=24 * 500,
    ),
)
optim_wrapper = dict(optimizer=dict(lr=4e-3, weight_decay=0.1), clip_grad=dict(max_norm=1))
param_scheduler = [dict(type='RoundsLR', warmup=40, convert_to_iter_based=True)]
custom_hooks = [dict(type='SavePartHook', filename='decoder.safetensors')]
