"""Shadow accounts: other settings, traded on simulated accounts beside the real one."""
