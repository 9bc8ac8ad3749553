"""The SDR-RBF network (Laukien 2014)."""
