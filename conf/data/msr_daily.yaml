# MSR DailyActivity3D, unpacked. Odd subjects are the training set, even subjects the test set.
name: msr_daily
_target_: homeact.data.loaders.msr_daily.load_msr_daily
root: ???
