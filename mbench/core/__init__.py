"""Contracts, assemblies, protocols and stores. Nothing here imports torch."""
