# Simulated keypoints and objects for eight household actions. It needs no files or download.
name: simulated
_target_: homeact.data.simulated.simulate
homes: 5
clips_per_action: 6 # per home
seconds: 8.0
seed: 0
