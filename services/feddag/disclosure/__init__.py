"""The one mechanism between a site's rows and its term of a sum, so that no patient stands out."""
