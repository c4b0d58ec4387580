# For tools/workflow.py: the stages of section 3.4, on a share of a dataset's labels.
stages = ['pretrain', 'finetune', 'complete', 'detector', 'test']
sampling = dict(share=0.01, protocol='partial-annotations', seed=0)
# Workflows that share this folder share the stages that they have in common.
work_dir = 'work_dirs/workflow'

# `config` is a shipped config's name, or a file. Any other key overrides that config's.
pretrain = dict(config='completr/pretrain_coco')
finetune = dict(config='completr/paper')
detector = dict(config='detectors/faster-rcnn_r50')

complete = dict(threshold=None)  # the completer's own, which is 0.3 in completr/paper
pseudo_label = dict(threshold=0.7)

# If enabled, the detector starts from a training of its own on the set of `pretrain`, and not from
# published COCO weights. Its schedule goes by its optimiser.
detector_pretraining = dict(
    enable=False,
    # The baselines are variants of Faster R-CNN, and start from a plain one.
    stand_ins={
        f'baselines/{name}': 'detectors/faster-rcnn_r50'
        for name in ('soft-sampling', 'recalibration', 'unbiased-teacher')
    },
    load_from=None,
    schedules=dict(
        SGD=dict(optim_wrapper=dict(optimizer=dict(lr=0.02))),
        AdamW=dict(
            train_cfg=dict(max_epochs=50),
            param_scheduler=[dict(type='MultiStepLR', milestones=[40], gamma=0.1)],
        ),
    ),
)
