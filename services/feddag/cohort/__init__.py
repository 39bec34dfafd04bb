"""From the sites' tables to a study: coding, cleaning, gaps and series."""
