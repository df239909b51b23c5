"""HTML reports and terminal summaries of runs and leaderboards."""
