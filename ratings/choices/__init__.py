"""Choice panels: the same people choosing many times among alternatives whose attributes are known."""
