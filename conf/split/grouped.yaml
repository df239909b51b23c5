# Uses the data's fold or split column; else folds that are disjoint in home, person, source, video
# and scene; else contiguous blocks.
name: grouped
_target_: homeact.data.splits.strategies.split_by_group
folds: 5
gap_seconds: 5.0 # margin around each test block of a recording that is removed from training
gap_rows: 25 # the same for a table without timestamps
blanks: error # items with a blank group: error, skip (in no fold) or group (one more group)
train_on_test: false # whether the saved model also trains on the data's own test set
keep_duplicates: false # whether the data's own split trains on duplicates of test items, which leaks
