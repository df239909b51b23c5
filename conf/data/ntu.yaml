# NTU RGB+D 60 or 120, as .skeleton files. The test set is that of the cross-subject protocol.
name: ntu
_target_: homeact.data.loaders.ntu.load_ntu
root: ???
