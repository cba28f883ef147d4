"""Tensors only: corruptions, layers, likelihoods and the training loop."""
