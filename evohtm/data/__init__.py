"""Labelled tables: reading them, and splitting them for training, selection and test."""
