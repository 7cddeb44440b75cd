"""The multiscale snake of Mignotte & Meunier (2001)."""
