"""What is published: the leaderboard, and the study's tables and figures."""
