"""What networks share: corruptions, layers, optimisers and the training loop. It reads no files."""
