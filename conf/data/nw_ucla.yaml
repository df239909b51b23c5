# Northwestern-UCLA, unpacked. Views 1 and 2 are the training set, view 3 the test set.
name: nw_ucla
_target_: homeact.data.loaders.nw_ucla.load_nw_ucla
root: ???
