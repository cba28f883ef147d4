"""CellTypist's plain and voted labels, for the peers' own environment. A model that is not there is trained first.

python celltypist_labels.py DATA MODEL.pkl OUT.csv QUERY [REFERENCE]
"""

import logging
import sys
from pathlib import Path

import annotators

sys.path.insert(0, str(Path(__file__).parents[1]))
import suite

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    data, model, out = map(Path, sys.argv[1:4])
    peer, query = annotators.CellTypist(), suite.load(data, sys.argv[4])
    if len(sys.argv) > 5:
        reference, query = suite.shared_genes(suite.load(data, sys.argv[5]), query)
        if not model.exists():
            peer.save(peer.fit(reference), str(model))
    logged = peer._logged(suite.unlabelled(query).copy())
    result = peer.celltypist.annotate(logged, peer.load(model))
    labels = result.predicted_labels.rename(columns={"predicted_labels": "plain"})
    try:
        voted = peer.celltypist.annotate(logged, peer.load(model), majority_voting=True).predicted_labels
        labels["voted"] = voted["majority_voting"]
    except ValueError:  # its clustering needs more genes than a small panel has
        labels["voted"] = labels["plain"]
    labels.to_csv(out)
