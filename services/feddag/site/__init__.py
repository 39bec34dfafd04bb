"""A hospital's side of a run: its policy, its memory and its answers, with no transport."""
