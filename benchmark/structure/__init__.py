"""H*, and the representation that a factorisation learned."""
