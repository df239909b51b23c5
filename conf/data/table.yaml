# Sensor channels with timestamps, or rows of precomputed features.
defaults: [base/time_series, _self_]
name: table
_target_: homeact.data.loaders.time_series.load_table
hz: null # the sample rate of sensor channels that have no time column
rows: null # true if each row is an independent example although it has a timestamp
columns: null # the feature columns; otherwise all numeric ones except times, counters and label codes
