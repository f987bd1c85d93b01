"""The words and the layout that all reports share."""
