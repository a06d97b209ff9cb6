"""This process: its memory and cores, and progress bars."""
