"""`contractbench probe`: stand in for the model, and see what an agent's framework does to known values."""
