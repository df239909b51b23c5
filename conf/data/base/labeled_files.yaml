# @package data
# The settings that every loader of a user's own files has.
root: ???
overlaps: keep # how time with several labels is resolved: keep, shortest or drop
background: null # the label for unlabeled time, which is otherwise skipped
home: null # the column that identifies the home, if its name is not recognized
person: null # the column that identifies the person
skip_bad_rows: false # report and skip invalid rows instead of failing
