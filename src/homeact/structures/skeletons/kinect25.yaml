# The 25 joints of the Kinect v2, as NTU RGB+D stores them.
joints: [pelvis, spine, neck, head, left_shoulder, left_elbow, left_wrist, left_hand,
  right_shoulder, right_elbow, right_wrist, right_hand, left_hip, left_knee, left_ankle, left_toe,
  right_hip, right_knee, right_ankle, right_toe, chest, left_hand_tip, left_thumb, right_hand_tip,
  right_thumb]
chains:
  - [pelvis, spine, chest, neck, head]
  - [chest, left_shoulder, left_elbow, left_wrist, left_hand, left_hand_tip]
  - [chest, right_shoulder, right_elbow, right_wrist, right_hand, right_hand_tip]
  - [left_wrist, left_thumb]
  - [right_wrist, right_thumb]
  - [pelvis, left_hip, left_knee, left_ankle, left_toe]
  - [pelvis, right_hip, right_knee, right_ankle, right_toe]
