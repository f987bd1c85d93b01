"""Folders of packages for the releases, builds and plugins that runs bring."""
