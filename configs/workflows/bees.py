_base_ = ['../_base_/workflow.py', '../_base_/datasets/bees.py']
