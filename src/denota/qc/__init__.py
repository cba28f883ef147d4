"""Quality control of droplets."""
