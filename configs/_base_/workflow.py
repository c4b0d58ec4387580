# For tools/workflow.py: the stages of section 3.4, on a share of a dataset's labels.
#
# It departs from the paper in these ways:
# - Images that sampling leaves without a box are completed, and then train the detector, as users
#   want every image completed. The paper drops them, so at 1% its detector has fewer images.
# - Of the completer's boxes that overlap by an IoU above 0.45, only the best is kept, since each
#   class's pass and each tile may find the same object. The paper mentions no such suppression.
# - Detectors start from MMDetection's COCO weights, which load as they are, and not from
#   Detectron2's. The paper's D-DETR in Tables 1 and 2 is that of ablations/b_swav_detector.
# - Full labels get the same learning rate as partial ones. The paper takes the best of four, which
#   needs the test set.
#
# Where the paper is silent, we chose:
# - The patch is added to the content half of a query, so all patches share the reference points.
# - Completion uses the mean embedding of up to 64 of a class's drawn boxes, without augmentation.
#   Only drawn boxes give patches, also when the completer is fine-tuned on pseudo-labels.
# - Pre-training takes one positive and one negative patch, the positive from the same image half of
#   the time. It has no soft sampling, as its labels are full.
# - Fine-tuning has soft sampling in every column of Table 2; finetune.model.bbox_head.loss_cls.a=1
#   turns it off. It freezes the stem, the first stage and batch normalisation, as Deformable DETR
#   does.
# - Pseudo-labelling keeps the drawn boxes, and the detector's take the place of the completer's.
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
