"""Graphs as matrices, where `[i, j]` means i -> j: classes, knowledge, metrics and exports."""
