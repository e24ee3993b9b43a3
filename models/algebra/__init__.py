"""The product T and the regularisers, with their gradients written by hand.

Embeddings are stacked as (A, B, W) with W = C†, so that T_abc = ⟨W_c, A_a B_b⟩ needs no transposed copy.
Shared embeddings are a stack of one.
"""
