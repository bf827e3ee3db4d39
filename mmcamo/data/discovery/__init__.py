"""From a listing of files to a manifest."""
