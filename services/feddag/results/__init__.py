"""Result folders, and the results of the analyses that give a table."""
