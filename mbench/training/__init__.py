"""Fine-tuning: objectives, heads and the loop. Events go to the listener that is passed in."""
