"""The console: the journal as web pages and a JSON API. It parses, calls and renders."""
