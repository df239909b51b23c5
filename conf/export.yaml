# `homeact export --help` describes each key.
run: null
out: null
perception_models: null
overwrite: false
format: bundle
actions: null
