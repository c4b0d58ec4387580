"""The studio's trainer gives way to other programs, and beside other tests would hardly run."""

from mmcompletr.serve.studio import training


def work_at_full_priority(*arguments):
    training._NICENESS = 0
    training._work(*arguments)
