"""Results as data, and each way of showing them."""
