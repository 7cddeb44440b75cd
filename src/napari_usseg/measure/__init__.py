"""Areas, volumes, ejection fraction and agreement scores."""
