# Zero-shot classification from the class names. It needs perception.encoders=[siglip2].
name: names
_target_: homeact.models.zero_shot.ZeroShotClassifier
