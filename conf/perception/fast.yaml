# YOLO11n and MediaPipe's pose models, run in OpenVINO.
name: fast
_target_: homeact.perception.settings.from_config
backend: fast
# With both at auto, the rates are 10 Hz and 1 Hz, and the models run only when the image changes.
pose_hz: auto
objects_hz: auto
max_people: 4
device: cpu  # or cuda
precision: auto  # bf16 where the CPU supports it, and an int8 YOLO with auto rates; or fp32, int8
encoders: []  # any of siglip2, siglip, dinov2
encoder_hz: 1
encoder_regions: all  # or person: only the crops of people, when they change
thumbnail_size: 0  # side length in pixels; 0 stores no thumbnails
