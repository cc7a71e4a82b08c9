"""What a model's outputs mean: classes, detections, masks, keypoints or next tokens."""
