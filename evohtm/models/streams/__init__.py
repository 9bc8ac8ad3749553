"""Models of a time series. No output depends on a later row, and memory is bounded."""
