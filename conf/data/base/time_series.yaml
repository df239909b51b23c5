# @package data
# The settings that keypoint files and sensor tables share.
defaults: [labeled_files, _self_]
label: null # the label column, if its name is not recognized
frame_files: null # whether numbered single-frame files form sequences; otherwise inferred
source: null # the column that identifies the session or recording
ignore_columns: [] # columns to drop when a table is read
