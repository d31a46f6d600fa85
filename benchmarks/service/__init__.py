"""The service under strain: a long run with aborts and kills, and Stop under load."""
