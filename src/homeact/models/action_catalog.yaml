# What people do at home, for `actions=`. Each phrase completes "someone ...".
#
# A requested action is scored against the phrases of all other entries, whether those are
# requested or not. An entry without names only competes. `evidence` is added to the log-odds:
#   bias           a constant
#   pose           a weight per cue of features/pose_cues.py
#   objects        COCO classes, of which the most confident detection counts
#   near           the body parts that the object should be near, or `anywhere`
#   object_weight  the weight of that detection
# The weights are set by hand.
activities:
  - names: [reading, reading a book]
    phrases: [reading a book, reading a magazine, reading a newspaper, looking down at an open book]
    evidence: {bias: 1.2, objects: [book], near: [hands], object_weight: 1.5}
  - names: [using a laptop, using a computer, working on a laptop, working on a computer, typing]
    phrases:
      - using a laptop
      - typing on a laptop
      - looking at a laptop screen
      - working at a desktop computer
    evidence:
      bias: 0.6
      pose: {standing: -1}
      objects: [laptop, keyboard]
      near: [hands]
      object_weight: 4
  - names: [using a phone, on the phone]
    phrases:
      - texting on a phone
      - looking at a smartphone in their hand
      - talking on the phone
      - holding a phone to their ear
    evidence: {bias: 0.9, objects: [cell phone], near: [hands, head], object_weight: 3}
  - names: [drinking]
    phrases:
      - drinking from a cup
      - drinking from a glass
      - drinking from a bottle
      - drinking from a can
    evidence:
      bias: -0.3
      pose: {hand_at_face: 1}
      objects: [cup, bottle, wine glass]
      near: [hands, head]
      object_weight: 1.5
  - names: [eating, having a meal, having breakfast, having lunch, having dinner]
    phrases:
      - eating a sandwich
      - eating a snack
      - eating a meal from a plate
      - putting food in their mouth
    evidence:
      bias: -0.2
      pose: {hand_at_face: 1}
      objects: [sandwich, pizza, donut, cake, hot dog, apple, banana, orange, fork, spoon, bowl]
      near: [hands, head]
      object_weight: 1.5
  - names: [cooking, preparing food, preparing a meal, making food]
    phrases:
      - cooking on a stove
      - stirring a pot on the stove
      - frying food in a pan
      - cutting vegetables
    evidence: {bias: 0.5, objects: [oven], near: [hands], object_weight: 1}
  - names: [watching tv]
    phrases:
      - watching television
      - looking at a television screen
      - pointing a remote control at a television
    evidence:
      bias: -0.7
      pose: {standing: -2, seated: 0.5}
      objects: [tv]
      near: [anywhere]
      object_weight: 5
  - names: [cleaning]
    phrases:
      - sweeping the floor with a broom
      - vacuuming the floor
      - mopping the floor
      - wiping a table with a cloth
      - cleaning a window
    evidence: {bias: 1.4, pose: {lying: -1}}
  - names: [working out, exercising, workout]
    phrases:
      - working out at home
      - doing push-ups
      - lifting dumbbells
      - doing yoga on a mat
      - doing squats
      - running on a treadmill
    evidence: {bias: -0.2}
  - names: [playing console, playing video games, gaming]
    phrases: [playing a video game with a controller, holding a game controller]
    evidence: {objects: [remote], near: [hands], object_weight: 1.5}
  - names: [washing dishes, doing the dishes, washing up]
    phrases: [washing dishes in the sink]
    evidence: {bias: 1.7, objects: [sink], near: [hands], object_weight: 1.5}
  - names: [writing]
    phrases: [writing in a notebook, writing on paper with a pen]
    evidence: {bias: 1}
  - names: [brushing teeth]
    phrases: [brushing their teeth]
    evidence:
      bias: 0.8
      pose: {hand_at_face: 1}
      objects: [toothbrush]
      near: [hands, head]
      object_weight: 3
  - names: [sleeping, napping]
    phrases: [sleeping, taking a nap with closed eyes]
    evidence:
      pose: {lying: 1, upright: -1.5}
      objects: [bed, couch]
      near: [hips]
      object_weight: 1
  - phrases:
      - holding a cup
      - holding a bottle
      - pouring a drink
      - holding a plate
      - holding a bag
      - holding a box
      - holding a pillow
      - holding a towel
      - holding a blanket
      - holding clothes
      - holding shoes
      - looking at a framed picture
      - taking a photo with a camera
      - opening a door
      - walking through a doorway
      - opening a cabinet
      - opening a refrigerator
      - opening a closet
      - opening a box
      - searching in a bag
      - reaching for a shelf
      - putting something on a table
      - picking something up from the floor
      - putting away groceries
      - using a microwave
      - putting on a jacket
      - taking off a shirt
      - putting on shoes
      - folding clothes
      - ironing clothes
      - loading a washing machine
      - making the bed
      - wrapped in a blanket
      - looking in a mirror
      - looking out of a window
      - brushing their hair
      - putting on makeup
      - shaving
      - washing their hands
      - washing their face
      - taking medicine
      - sneezing
      - yawning
      - touching their face
      - scratching their head
      - smoking a cigarette
      - laughing
      - talking to someone
      - looking at the camera
      - waving their hand
      - clapping their hands
      - dancing
      - stretching their arms
      - hugging someone
      - playing with a child
      - playing with a pet
      - playing a guitar
      - playing a piano
      - playing cards
      - knitting
      - watering plants
      - repairing something with tools
      - switching on a light
      - throwing something
      - falling down
      - getting out of bed
      - walking up the stairs
      - walking across a room
      - running
      - standing in a kitchen
      - moving things around
      - seen from behind
      - doing nothing
      - outdoors

# A posture can be true together with an activity.
postures:
  - names: [sitting on a sofa]
    phrases: [sitting on a sofa, sitting on a couch in a living room]
    evidence:
      bias: 1.7
      pose: {seated: 0.5, standing: -2, lying: -1.5}
      objects: [couch]
      near: [hips]
      object_weight: 2.5
  - names: [lying on a sofa]
    phrases: [lying on a sofa, sleeping on a couch]
    evidence:
      bias: -0.3
      pose: {lying: 1, upright: -1, standing: -1}
      objects: [couch]
      near: [hips]
      object_weight: 1.5
  - names: [lying on a bed]
    phrases: [lying on a bed, lying in bed under a blanket, sleeping in a bed]
    evidence:
      bias: 0.3
      pose: {lying: 0.5, upright: -1, standing: -1}
      objects: [bed]
      near: [hips]
      object_weight: 1.5
  - phrases:
      - sitting on a bed
      - sitting on the edge of a bed
      - sitting on a chair
      - sitting in an office chair
      - sitting at a table
      - sitting at a desk
      - sitting on the floor
      - sitting on the stairs
      - sitting on a toilet
      - sitting on a bench
      - lying on the floor
      - sleeping at a desk
      - kneeling on the floor
      - crouching
      - bending over
      - standing
      - standing in a kitchen
      - standing in a living room
      - standing in a bedroom
      - standing in a bathroom
      - standing in a hallway
      - standing next to a sofa
      - standing next to a bed
      - standing at a table
      - in a close-up portrait

# A name that is not listed above is a posture if it starts with one of these verbs.
posture_verbs:
  sitting: {seated: 1, standing: -2, lying: -2}
  lying: {lying: 1, upright: -1, standing: -1}
  standing: {standing: 2, seated: -1, lying: -2}
  kneeling: {}
  crouching: {}
  bending: {}

synonyms:
  couch: sofa
  settee: sofa
  television: tv
  smartphone: phone
  cellphone: phone
  telephone: phone
  cell: phone
  mobile: phone
  laying: lying
  fridge: refrigerator

stop_words: [a, an, the, their, his, her, some, "on", in, at, to, of, from, with, down]
