"""The one client for language models: providers, budget, cache, batches and prices."""
