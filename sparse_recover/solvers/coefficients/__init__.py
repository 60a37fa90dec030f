"""ℓ1 in an orthonormal basis, beside one fit through any operator."""
