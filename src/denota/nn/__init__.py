"""Tensors only: corruptions, layers, optimisers and the training loop."""
