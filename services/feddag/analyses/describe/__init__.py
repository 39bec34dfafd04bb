"""The first thing that a study does: the flow of patients, Table 1, and a check across sites."""
