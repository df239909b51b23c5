# Runs the Ultralytics and MediaPipe libraries: the slower reference for `fast`.
defaults: [fast, _self_]
name: mediapipe
backend: mediapipe
