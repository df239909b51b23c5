# The 15 joints of OpenNI, in CAD-60's order. Its hands and feet are mapped to wrists and ankles.
joints: [head, neck, spine, left_shoulder, left_elbow, right_shoulder, right_elbow, left_hip,
  left_knee, right_hip, right_knee, left_wrist, right_wrist, left_ankle, right_ankle]
chains:
  - [spine, neck, head]
  - [neck, left_shoulder, left_elbow, left_wrist]
  - [neck, right_shoulder, right_elbow, right_wrist]
  - [spine, left_hip, left_knee, left_ankle]
  - [spine, right_hip, right_knee, right_ankle]
