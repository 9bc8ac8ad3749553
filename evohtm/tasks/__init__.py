"""Experiments: data and a model go in, metrics come out."""
