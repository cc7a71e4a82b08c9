"""How each family of ops meets its kernels. Every file here is imported."""
