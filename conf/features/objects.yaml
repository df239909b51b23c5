# Object scores and their proximity to the body only.
defaults: [default, _self_]
name: objects
streams: [objects]
