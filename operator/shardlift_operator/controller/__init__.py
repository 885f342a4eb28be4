"""The controller: it watches the custom resources and keeps their children up to date."""
