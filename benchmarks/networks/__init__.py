"""The networks beside their papers, their baselines and their own physics channels."""
