"""PyTorch classification networks over feature sequences and vectors.

A network is constructed as `network(examples, class_count, **config)`, called with a batch of the
same keys as `examples`, and returns logits `(batch, class_count)`. The attribute names of
submodules, parameters and buffers are the keys of `model.ckpt`, so renaming one breaks stored runs.
"""
