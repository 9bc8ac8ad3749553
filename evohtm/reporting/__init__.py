"""The run store, and the tables, plots and report that are made from it."""
