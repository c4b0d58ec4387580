# Unbiased Teacher (Liu et al., 2021) around Faster R-CNN, for partial images.
# A labelled image is seen in its strong or its weak view, not in both as published, so that a batch
# has the same labelled images as Faster R-CNN's.
_base_ = '../detectors/faster-rcnn_r50.py'

_base_.model.roi_head.bbox_head.loss_cls = dict(type='SoftmaxFocalLoss', gamma=1.5)
model = dict(
    _delete_=True,
    type='UnbiasedTeacher',
    detector=_base_.model,
    data_preprocessor=dict(
        type='MultiBranchDataPreprocessor', data_preprocessor=_base_.model.data_preprocessor
    ),
    semi_train_cfg=dict(unsup_weight=4.0, cls_pseudo_thr=0.7),
    semi_test_cfg=dict(predict_on='teacher'),
)
custom_hooks = [*_base_.custom_hooks, dict(type='BurnInTeacherHook', burn_in=200, momentum=4e-4)]

weak_view, strong_view = _base_.train_pipeline[2:-1], dict(type='StrongView')
branches = dict(type='MultiBranch', branch_field=['sup', 'unsup_teacher', 'unsup_student'])
pack_unlabelled = dict(
    type='PackDetInputs', meta_keys=('ori_shape', 'img_shape', 'homography_matrix')
)
labelled_pipeline = [
    *_base_.train_pipeline[:-1],
    dict(type='RandomApply', transforms=[strong_view], prob=0.5),
    dict(branches, sup=_base_.train_pipeline[-1]),
]
unlabelled_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadEmptyAnnotations'),
    *weak_view,
    dict(branches, unsup_teacher=pack_unlabelled, unsup_student=[strong_view, pack_unlabelled]),
]

# Two labelled and two unlabelled images for each process.
train_dataloader = dict(
    batch_size=4,
    sampler=dict(type='MultiSourceSampler', batch_size=4, source_ratio=[1, 1]),
    batch_sampler=None,
    dataset=dict(
        _delete_=True,
        type='SemiSupervisedDataset',
        dataset=dict(_base_.train_dataloader.dataset, pipeline=labelled_pipeline),
        unlabelled_pipeline=unlabelled_pipeline,
    ),
)
