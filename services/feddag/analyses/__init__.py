"""What a run can ask of a study."""
