"""Fine-tuning: tasks, heads and the loop. Events go to the listener that is passed in."""
