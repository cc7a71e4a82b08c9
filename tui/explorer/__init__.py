"""The main view: the IR with its diff, the passes, and the tensor under the cursor."""
