"""What the loop believes of the drone, and whether the promise's assumptions hold."""
