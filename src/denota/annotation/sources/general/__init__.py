"""The built-in model. scripts/build_general_model.py builds it from markers.csv, which lies beside it."""

from pathlib import Path

NAME = "general"
PATH = Path(__file__).with_name("general.denota")
TABLE = Path(__file__).with_name("markers.csv")
DESCRIPTION = "The built-in model of common human and mouse cell types, from model-labelled lists of marker genes."
