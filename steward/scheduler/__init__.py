"""The daemon: step triggers, the order loop, the heartbeat and notifications."""
