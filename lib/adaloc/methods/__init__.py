"""Search, segmentation, models and metrics. They know no paths, data set names or plots."""
