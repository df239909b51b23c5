# CAD-60, unpacked. Each of its four people is a fold.
name: cad60
_target_: homeact.data.loaders.cad60.load_cad60
root: ???
seconds: 4.0 # the duration of an item
by_room: false # train and test within each room
