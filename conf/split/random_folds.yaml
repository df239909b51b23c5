# The protocol of experiment=motion_capture: random 10-fold cross-validation.
# People occur in both training and test.
name: random_folds
_target_: homeact.data.splits.strategies.split_randomly
test_share: 0.1
folds: 10
