"""Run specs before and after they are submitted: checks, files, words and known columns."""
