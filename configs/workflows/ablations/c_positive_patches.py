# The query pool, which is step 4 of the pipeline, gives no negative patches.
_base_ = './b_supervised.py'

pretrain = finetune = dict(
    train_dataloader=dict(dataset=dict(pipeline={'4': dict(negatives=False)}))
)
