"""The adapter for transformers models. Only what runs a network imports torch."""
