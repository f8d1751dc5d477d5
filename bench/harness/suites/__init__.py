"""One benchmark a file, each opening with its method."""
