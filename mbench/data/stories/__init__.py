"""Running text: words in their context, and responses word by word or in time."""
