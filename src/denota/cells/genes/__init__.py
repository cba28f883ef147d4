"""Genes' names, and finding one list's genes in another."""
