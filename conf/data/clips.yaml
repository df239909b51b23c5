# Videos or images: a directory with one subdirectory per label, or a table, CVAT, Label Studio or ELAN file.
defaults: [base/labeled_files, _self_]
name: clips
_target_: homeact.data.loaders.clips.load_clips
videos: null # the directory of the videos, if it is not the label file's
tier: null # the ELAN tier, CVAT attribute or Label Studio control that has the labels
fps: null # the frame rate of a Label Studio project
source: null # the column that identifies the session or source video
ignore_columns: [] # columns whose values repeat but are not groups
