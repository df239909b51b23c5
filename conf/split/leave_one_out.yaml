name: leave_one_out
_target_: homeact.data.splits.strategies.split_leave_one_out
by: null # a column; by default the first of home, person and source with two values
gap_seconds: 5.0
gap_rows: 25
blanks: error
