"""What NaiveBayes learns from a sample: kinds, bins, smoothers, column weights and offsets."""
