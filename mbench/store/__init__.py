"""What is kept on disk: the cache, results and trained models, and the digests that name them."""
