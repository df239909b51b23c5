# The 17 keypoints of COCO, as Ultralytics writes them.
joints: [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder,
  left_elbow, right_elbow, left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee,
  left_ankle, right_ankle]
chains:
  - [left_shoulder, right_shoulder]
  - [left_hip, right_hip]
  - [nose, left_eye, left_ear]
  - [nose, right_eye, right_ear]
  - [left_shoulder, left_elbow, left_wrist]
  - [right_shoulder, right_elbow, right_wrist]
  - [left_shoulder, left_hip, left_knee, left_ankle]
  - [right_shoulder, right_hip, right_knee, right_ankle]
