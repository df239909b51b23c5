# UCI HAR, unpacked, in its official split.
name: uci_har
_target_: homeact.data.loaders.uci_har.load_uci_har
root: ???
