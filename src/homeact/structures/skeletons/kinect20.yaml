# The 20 joints of the Kinect SDK.
joints: [pelvis, spine, neck, head, left_shoulder, left_elbow, left_wrist, left_hand,
  right_shoulder, right_elbow, right_wrist, right_hand, left_hip, left_knee, left_ankle, left_toe,
  right_hip, right_knee, right_ankle, right_toe]
chains:
  - [pelvis, spine, neck, head]
  - [neck, left_shoulder, left_elbow, left_wrist, left_hand]
  - [neck, right_shoulder, right_elbow, right_wrist, right_hand]
  - [pelvis, left_hip, left_knee, left_ankle, left_toe]
  - [pelvis, right_hip, right_knee, right_ankle, right_toe]
