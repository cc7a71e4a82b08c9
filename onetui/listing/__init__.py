"""The IR as rows, the cursor on them, and the lanes beside them."""
