# The area type per action. An action that is not listed has none.
name: paper
reading: reading room
using_laptop: study room
lying_on_sofa: rest room
sitting_on_sofa: living room
lying_on_bed: bedroom
drinking: dining room
working_out: exercise area
playing_console: game room
