"""Clusters and markers before and after denoising."""
