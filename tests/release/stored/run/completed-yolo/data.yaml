train: train.txt
val: train.txt
names:
  0: disc
  1: square
