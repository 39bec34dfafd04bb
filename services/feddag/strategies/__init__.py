"""Ways to learn a graph, each with a coordinator half and a site half."""
