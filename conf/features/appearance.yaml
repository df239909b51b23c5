# Image encoder embeddings only.
defaults: [default, _self_]
name: appearance
streams: [appearance]
