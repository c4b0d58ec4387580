"""What to say of an operator that has no portable version."""


def needs_compiled_build(operator: str) -> NotImplementedError:
    return NotImplementedError(
        f"{operator} needs mmcv's compiled operators, which are not installed. Install a build "
        'that has them: see https://onedl-mmcv.readthedocs.io, under Installation. Without one, '
        'mmcompletr provides NMS, RoIAlign, deformable attention and sigmoid focal loss.'
    )
