"""Doublets of two cell types, found by telling the observed cells from artificial doublets."""

from denota.qc.doublets.scorer import CALL, DoubletScorer, fit_doublets

__all__ = ["CALL", "DoubletScorer", "fit_doublets"]
