"""What an operator asks for: status, log, why, costs, exports, doctor and backup."""
