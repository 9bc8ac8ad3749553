"""Evaluating genomes in parallel, each in a process that may fail without harm."""
