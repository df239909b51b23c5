name: default
_target_: homeact.structures.windows.WindowSettings
seconds: 6.0 # maximum duration; reduced for datasets of shorter clips
steps: 24 # time steps that a window is resampled to
overlap: 0.5 # fraction shared by consecutive windows
band_energies: true # for keypoint and sensor files that are sampled faster than the steps
