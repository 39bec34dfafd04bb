"""How sure each edge is: its probability against the reverse, a hidden cause, and no link."""
