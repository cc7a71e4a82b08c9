"""What several families of bindings share."""
