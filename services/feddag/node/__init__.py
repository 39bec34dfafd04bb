"""The program that a hospital runs: it carries messages between the hub and `feddag.site`."""
