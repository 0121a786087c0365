"""How much of the damage in our own episodes an audit finds, and how many of its findings are true."""
