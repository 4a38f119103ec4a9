"""What the loop believes of the drone, and whether the guarantee's assumptions hold."""
