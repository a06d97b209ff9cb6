"""Brain regions and the sampling of trials."""
