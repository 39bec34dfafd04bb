"""The fit of a variable given some others, which every analysis is made of."""
