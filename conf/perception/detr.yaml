# DETR (Apache-2.0) instead of YOLO (AGPL-3.0). Conversion requires the `encoders` extra.
defaults: [fast, _self_]
name: detr
backend: detr
