"""FedDAG (Gao et al., TMLR 2023): local gradient steps, averaging and an acyclicity penalty."""
