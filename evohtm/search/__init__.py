"""The genetic algorithm. It knows genes and metrics, and nothing of what they mean."""
