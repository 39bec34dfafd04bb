"""The default strategy: a decomposable score, minimised over variable orders."""
