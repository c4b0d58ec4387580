# Every patch comes from the image that it is looked for in.
_base_ = './c_positive_patches.py'

pretrain = finetune = dict(train_dataloader=dict(dataset=dict(pipeline={'4': dict(same_image=1)})))
