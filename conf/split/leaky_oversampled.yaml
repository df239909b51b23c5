# The protocol of experiment=phone_sensors: oversample all rows, then split 80/20 at random.
# Both the oversampling and the random split leak.
name: leaky_oversampled
_target_: homeact.data.splits.strategies.split_randomly
test_share: 0.2
folds: null
