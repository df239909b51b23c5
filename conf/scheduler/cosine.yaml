# A linear warm-up, then a cosine decay to 0.
name: cosine
_target_: homeact.models.schedulers.build_cosine_schedule
warmup_fraction: 0.1
interval: step
