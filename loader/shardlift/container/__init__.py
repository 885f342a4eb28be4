"""Code that the containers of a pod share. All of it is safe to import in the engine's image."""
