"""Atlases, regions, the cortex and BIDS. Nothing here knows a particular data set."""
