# `homeact predict --help` describes each key.
source: ???
bundle: null
actions: null
out: null
overlay: false
labels: null
seconds: null
reconnect_seconds: 30.0
cache: datasets
overwrite: false
hz: null
reading: null
ca_file: null
