"""Declaration, discovery and configuration of operators and other plugins."""
