"""Reading and writing tables. Each format is cut into a grid of tokens, and one set of rules reads every grid."""
