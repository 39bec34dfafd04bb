"""Stored studies, which `feddag.workbench` fills and any run can take its keys from."""
