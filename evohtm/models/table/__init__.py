"""The pooler on rows: features, encoder, training and read-out."""
