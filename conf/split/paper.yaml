# The protocol of experiment=pose_objects: a stratified random 70/30 split.
# Homes and people occur in both training and test.
name: paper
_target_: homeact.data.splits.strategies.split_randomly
test_share: 0.3
folds: null
