# Poses without video: landmark or marker tables, Ultralytics output, C3D files or NumPy arrays.
defaults: [base/time_series, _self_]
name: keypoints
_target_: homeact.data.loaders.time_series.load_keypoints
skeleton: null # a built-in skeleton or a YAML file; otherwise inferred from the joints
hz: null # the frame rate of files without timestamps; otherwise 30
up: null # the axis that points up: -y as in images, y or z
image_size: null # [width, height], for coordinates that are fractions of the image
axes: null # an array's axis order, such as [people, frames, joints, values]; otherwise inferred
third_value: null # confidence or depth, for unnamed (x, y, value) joints; otherwise inferred
flat_order: null # interleaved (x0,y0,x1,...) or planar (x0,x1,...,y0,...), for unnamed flat rows
joint_order: null # position maps named joints to the skeleton by column order instead of by name
rows: null # true if each row of a table is an independent pose; otherwise only rows that name an image are
